"""Shows what another config, or one more file, would do to a feed's view. It writes nothing to the lake."""

from pathlib import Path

from appendload.config import Config
from appendload.diff.compare import compare
from appendload.diff.given_file import record_file
from appendload.diff.rows import SavedRows, save_rows
from appendload.diff.trial import Trial
from appendload.errors import DataError, UsageError
from appendload.ledger import Ledger
from appendload.results import Diff
from appendload.store import Lake
from appendload.text import counted, printable

_FAILURES_SHOWN = 5


def diff(config: Config, new_config: Config, lake: Lake, feed: str, file: str | None, supplier: str | None) -> Diff:
    """Compare today's view with the one that `new_config` would give, once it has loaded `file` too."""
    config.feed(feed)
    if feed not in new_config.feeds:
        raise UsageError(f"The new config has no feed {feed}, so there is nothing to compare.")
    today = Ledger(lake, feed)
    with lake.scratch(beside_lake=False) as scratch:
        trial = Trial(config, new_config, today, scratch / "lake")
        given = record_file(new_config, trial.ledger, file, supplier, scratch) if file else None
        before = save_rows(config, today, scratch / "before.parquet")
        trial.load()
        after = _save_trial_rows(new_config, trial, scratch / "after.parquet")
        return {
            "feed": feed,
            **compare(before, after, new_config.memory_limit),
            "file": trial.outcome_of(given) if given else None,
            "reloaded": trial.reloaded,
            "failures": trial.failures(),
            "notes": trial.notes(),
        }


def _save_trial_rows(config: Config, trial: Trial, target: Path) -> SavedRows:
    try:
        return save_rows(config, trial.ledger, target)
    except UsageError as error:
        # The view's own advice is to reprocess, which the trial has just shown to fail.
        fault, advice, _ = str(error).partition(" Run `appendload reprocess")
        errors = [printable(delivery.error) for delivery in trial.deliveries if delivery.stale and delivery.error]
        if not advice or not errors:
            raise
        raise DataError(
            f"Under the new config, the view {trial.ledger.feed_name} could not be read, so nothing was compared. "
            f"{counted(len(errors), 'file')} would fail to load again, and the older loads do not fit the new columns: "
            f"{fault.removeprefix('Invalid Input Error: ')} Change the new config so that they load, or retract them.\n"
            + "\n".join(errors[:_FAILURES_SHOWN])
        ) from None
