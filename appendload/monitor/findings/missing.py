"""A scheduled time has passed with no delivery, or a supplier with no schedule has fallen silent."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from statistics import median_low

from cronsim import CronSim

from appendload import times
from appendload.config import Feed
from appendload.ledger import Delivery
from appendload.monitor.commands import feed_command
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding
from appendload.query import Group
from appendload.text import counted

_PAUSES, _PAUSE_OF_A_NEWCOMER = 12, timedelta(days=11)


def missed_times(feed: Feed, deliveries: list[Delivery], at: datetime) -> list[datetime]:
    """The scheduled times that are past their grace and have no delivery. A delivery counts for the nearest time."""
    arrivals = [
        delivery.received_at for delivery in deliveries if delivery.received_at and delivery.status != "retracted"
    ]
    arrivals = [moment for moment in arrivals if moment <= at]
    if not feed.expect.schedule or not arrivals:
        return []
    start = next(CronSim(feed.expect.schedule, min(arrivals).astimezone(feed.contract.zone), reverse=True))
    scheduled = [start.astimezone(UTC)]
    for moment in CronSim(feed.expect.schedule, start):
        scheduled.append(moment.astimezone(UTC))
        if moment > at:
            break
    midways = [before + (after - before) / 2 for before, after in pairwise(scheduled)]
    met = {bisect_left(midways, moment) for moment in arrivals}
    due = (moment for place, moment in enumerate(scheduled) if place > min(met) and place not in met)
    late = (moment.astimezone(feed.contract.zone) for moment in due if moment + times.duration(feed.expect.grace) <= at)
    return [moment for moment in late if moment.date() not in feed.expect.skip]


def next_deadline(group: Group, at: datetime) -> datetime | None:
    """The first time after `at` at which a scheduled delivery could become overdue."""
    deadlines = (
        next(CronSim(feed.expect.schedule, (at - grace).astimezone(feed.contract.zone))) + grace
        for feed in map(group.feed.of, group.by_supplier)
        if feed.expect.schedule
        for grace in [times.duration(feed.expect.grace)]
    )
    return min(deadlines, default=None)


def _silence(known: list[Delivery], others_newest: datetime, at: datetime) -> tuple[datetime, timedelta] | None:
    """Its last arrival and its usual pause, if the others have gone on for three such pauses since."""
    arrivals = sorted(
        {delivery.received_at for delivery in known if delivery.received_at and delivery.received_at <= at}
    )
    if not arrivals:
        return None
    # The longest of its last few pauses, but not one that stands out among them.
    pauses = sorted(after - before for before, after in pairwise(arrivals[-_PAUSES - 1 :]))
    usual = max((pause for pause in pauses if pause <= 4 * median_low(pauses)), default=_PAUSE_OF_A_NEWCOMER)
    usual = max(usual, timedelta(days=1))
    return (arrivals[-1], usual) if others_newest - arrivals[-1] > 3 * usual else None


def _find(context: CheckContext) -> Iterator[Found]:
    group, at = context.group, context.at
    arrivals = (
        datetime.fromisoformat(entry["received_at"])
        for entry in group.entries
        if entry["kind"] == "load" and entry["received_at"]
    )
    newest = max((moment for moment in arrivals if moment <= at), default=at)
    expected = (
        group.steps.named_suppliers
        if group.feed.has_suppliers and (group.feed.suppliers or group.deliveries)
        else [None]
    )
    for supplier in dict.fromkeys([*group.by_supplier, *expected]):
        feed, known = group.feed.of(supplier), group.by_supplier.get(supplier, [])
        command = feed_command("run", group.name, supplier)
        if feed.expect.schedule and not known:
            yield Found(supplier, "nothing yet", "nothing has been delivered yet.", command)
        for moment in missed_times(feed, known, at):
            message = f"no delivery for {moment:%Y-%m-%d %H:%M} {feed.contract.timezone}."
            yield Found(supplier, times.iso(moment), message, command)
        if supplier and not feed.expect.schedule and (silence := _silence(known, newest, at)):
            message = (
                f"it has sent nothing since {silence[0]:%Y-%m-%d}, while others have gone on for over "
                f"{counted((3 * silence[1]).days, 'day')}. "
                "expect.schedule says when its files are due."
            )
            yield Found(supplier, f"since {times.iso(silence[0])}", message, command)


FINDING = LedgerFinding("missing", _find)
