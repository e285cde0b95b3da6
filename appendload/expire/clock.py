"""Checks this machine's clock before ages are counted by it. One that is ahead would make everything look old."""

import uuid
from datetime import datetime, timedelta

from appendload import times
from appendload.config.keep import Keep, horizon_of
from appendload.errors import UsageError
from appendload.ledger import Ledger
from appendload.store.base import Full
from appendload.store.removal import remove

_MOST_SKEW = timedelta(hours=1)
_MOST_OVERDUE = timedelta(days=365)


def refuse_if_ahead_of_store(ledger: Ledger) -> None:
    """The store's time is that of an empty object, which is written and removed again."""
    lake, key = ledger.lake, f"{ledger.feed_folder}/cache/clock-{uuid.uuid4().hex}"
    now = times.now()
    try:
        lake.store.create(key, b"")
    except Full:
        return
    written = lake.store.list(key, versions=True)
    remove(lake, written)
    if written and now > written[0].modified + _MOST_SKEW:
        raise UsageError(
            f"This machine's clock says {times.brief(now)} UTC, but the store's says "
            f"{times.brief(written[0].modified)} UTC. Nothing expired. Correct the clock, then run again."
        )


def refuse_if_far_past_ledger(ledger: Ledger, keep: Keep, now: datetime) -> None:
    """A local disk has this machine's clock. There, the sign of a jump is that all the data seems long overdue."""
    horizons = [horizon for age in (keep.raw, keep.history) if (horizon := horizon_of(age, now))]
    last_write = datetime.fromisoformat(max(entry["written_at"] for entry in ledger.entries()))
    if horizons and max(horizons) > last_write + _MOST_OVERDUE:
        raise UsageError(
            f"This machine's clock says {times.brief(now)} UTC, but the feed was last written on "
            f"{last_write.date()}. Nothing expired. Correct the clock; or, if it is right, run "
            f"`appendload expire {ledger.feed_name} --at {now.date()}`."
        )
