"""Records the config in the lake before a command writes, and refuses a config that the lake has moved past."""

from collections.abc import Collection

from appendload.config import Config
from appendload.errors import StoreError, UsageError
from appendload.lake_config.comparison import ConfigComparison
from appendload.ledger import Ledger
from appendload.run.pipelines import check_sql_of
from appendload.store import Lake

_MOST_TRIES = 100
_MOST_LINES = 10


class OutdatedConfig(UsageError):
    """The lake has moved past this config."""


def compare(config: Config, lake: Lake) -> ConfigComparison:
    """With the record as it is at this moment."""
    lake.read_config_again()
    return ConfigComparison(config, lake)


def refuse_if_outdated(config: Config, lake: Lake) -> None:
    """It writes nothing. Call it again just before a step that a newer config could make wrong."""
    if why := refusal(config, lake, compare(config, lake)):
        raise OutdatedConfig(why)


def record_config(
    config: Config, lake: Lake, feeds: Collection[str] = (), adopt: bool = False, look_again: bool = True
) -> None:
    """Make this the lake's config, unless it is so already. The lake is created or migrated if need be.

    Args:
        feeds: Those that the command works on. Wrong SQL in one of them raises. Wrong SQL elsewhere is not recorded,
            so that taking it back does not count as going back.
        adopt: Record it even if it is outdated.
        look_again: False if the lake's config has just been read.
    """
    for attempt in range(_MOST_TRIES):
        found = compare(config, lake) if look_again or attempt else ConfigComparison(config, lake)
        if not adopt and (why := refusal(config, lake, found)):
            raise OutdatedConfig(why)
        if broken := _broken(config, found, feeds):
            found = ConfigComparison(config, lake, left_out=broken)
        # First, since an older release would not see a rename.
        lake.raise_format()
        for name in found.unrecorded_feeds:
            Ledger(lake, name).log.start()
        if not found.changes or lake.record_config(found.next_record):
            return
    raise StoreError(f"Other commands keep changing the config in {lake.store.url}. Run again.")


def _broken(config: Config, found: ConfigComparison, needed: Collection[str]) -> list[str]:
    broken = []
    for name in found.changed_feeds:
        try:
            check_sql_of(config.feeds[name], config.folder)
        except UsageError:
            if name in needed:
                raise
            broken.append(name)
    if any(name.startswith("views/") for name in found.changed_outputs):
        from appendload.query import Session

        with Session.without_data(config) as trial:
            trial.bind(*trial.own.paths)
            broken += [f"views/{path.name}" for view, path in trial.own.paths.items() if view in trial.faults_of_views]
    return broken


def refusal(config: Config, lake: Lake, found: ConfigComparison) -> str | None:
    adopt = config.command("config --adopt")
    if found.outdated:
        lines = found.outdated[:_MOST_LINES]
        if more := len(found.outdated) - len(lines):
            lines.append(f"and {more:,} more")
        listed = "".join(f"\n  {line}" for line in lines)
        return (
            f"The lake at {lake.store.url} has moved past this config, so nothing was changed.{listed}\n"
            f"Use the current config. To go back to this one on purpose, run: {adopt}"
        )
    for name, other in found.renames.items():
        return (
            f"The feed {name} is new, and reads the same source as {other}, which is in the lake and not in the "
            f'config. Nothing was changed. If you have renamed it, add formerly = ["{other}"] to [feeds.{name}], and '
            f"it keeps its history and its erasures. If it is meant to start with no rows, run: {adopt}"
        )
    return None
