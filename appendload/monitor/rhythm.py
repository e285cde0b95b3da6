"""How long a feed or a supplier that has no schedule may be silent, by the rhythm that it has kept."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_low

from appendload.ledger import Delivery

FEWEST_FOR_A_RHYTHM = 4  # Days with an arrival.
_PAUSES = 12


def longest_silence(arrivals: list[datetime]) -> timedelta | None:
    """Two ordinary pauses more than its longest recent one, such as a weekend. An outage is no measure."""
    last_of_each_day = list({arrival.date(): arrival for arrival in arrivals}.values())
    pauses = sorted(after - before for before, after in pairwise(last_of_each_day[-_PAUSES - 1 :]))
    if not pauses:
        return None
    ordinary = max(median_low(pauses), timedelta(days=1))
    return max([ordinary, *(pause for pause in pauses if pause <= 4 * ordinary)]) + 2 * ordinary


def usual_delay(files: Iterable[tuple[datetime, datetime]]) -> timedelta:
    """The least time by which recent files were written after their received_at. Each is a pair of those times."""
    first_written = dict(sorted(files, reverse=True))
    recent = list(first_written.items())[:_PAUSES]
    if len({written.date() for _, written in recent}) < FEWEST_FOR_A_RHYTHM:  # One upload of old files is no habit.
        return timedelta(0)
    return max(min(written - received for received, written in recent), timedelta(0))


def arrivals_of(known: Iterable[Delivery], at: datetime) -> list[datetime]:
    return sorted({delivery.received_at for delivery in known if delivery.received_at and delivery.received_at <= at})
