"""The last step of a sync: the alerts, and then the heartbeat."""

from collections.abc import Callable

from appendload import hashes, times
from appendload.config import Config
from appendload.config.variables import expand
from appendload.errors import AppendloadError
from appendload.monitor.alerts import Alert, AlertLog, Observed, alert_for, call
from appendload.monitor.alerts.message import for_webhook, payload
from appendload.monitor.problem import Problem, id_of
from appendload.store import FolderStore, Lake
from appendload.store.local_cache import LocalCache


class _NotDelivered(AppendloadError):
    """Tells a fault of the webhook from one of the lake."""

    def __init__(self, cause: AppendloadError) -> None:
        super().__init__(str(cause))
        self.exit_code = cause.exit_code


def alert(
    config: Config, lake: Lake, observed: Observed, lake_fault: AppendloadError | None
) -> tuple[int, list[AppendloadError]]:
    """How many alerts were sent, and the faults that were met."""
    sent, faults = 0, list(filter(None, [lake_fault]))
    try:
        if url := expand(config.alerts.webhook):
            sent = _tell(config, lake, observed, faults, _sender(url, config.alerts.values))
    except AppendloadError as error:
        faults.append(error)
    try:
        if url := expand(config.alerts.heartbeat):
            call("heartbeat", url)
    except AppendloadError as error:
        faults.append(error)
    return sent, faults


def _sender(url: str, with_values: bool) -> Callable[[list[Alert], list[Alert]], None]:
    def send(new: list[Alert], cleared: list[Alert]) -> None:
        try:
            call("webhook", url, for_webhook(url, payload(new, cleared, with_values)))
        except AppendloadError as error:
            raise _NotDelivered(error) from None

    return send


def _tell(
    config: Config,
    lake: Lake,
    observed: Observed,
    lake_faults: list[AppendloadError],
    send: Callable[[list[Alert], list[Alert]], None],
) -> int:
    """The lake cannot record its own outage, so each machine keeps that in its local cache."""
    sent, began = 0, times.iso(times.now())
    try:
        sent += 0 if lake_faults else sum(AlertLog(lake.store, lake.prepare).tell(observed, send))
    except _NotDelivered:
        raise
    except AppendloadError as error:
        lake_faults.append(error)
    outages = [Problem(id_of("lake"), "lake", str(fault), "appendload status") for fault in lake_faults]
    local = AlertLog(FolderStore(LocalCache().folder / f"alerts-{hashes.of_value(lake.store.url)}"))
    about_the_lake = Observed(
        [alert_for(config, problem, "lake", problem.message) for problem in outages], {"lake": began}
    )
    return sent + sum(local.tell(about_the_lake, send))
