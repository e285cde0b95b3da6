"""A table feed's mark, and the range to read next. Both come from the ledger alone.

Marks and bounds are whole numbers: an id, or microseconds since 1970 (by the wall clock, if the column has no zone).
"""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone

from appendload import hashes, times
from appendload.config import DatabaseTable, Feed
from appendload.config.source import FULL
from appendload.errors import UsageError
from appendload.ledger.entries import Entry
from appendload.ledger.statuses import Delivery
from appendload.text import shown

CHANGES, BACKFILL = "changes", "backfill"
_EPOCH, _TICK = datetime(1970, 1, 1), timedelta(microseconds=1)


@dataclass(frozen=True)
class Reach:
    """What an extraction reads. Both bounds are included."""

    kind: str = FULL
    low: int | None = None
    high: int | None = None


def stream_of(feed: Feed) -> str:
    """Marks of one table, column and type say nothing about another."""
    assert isinstance(feed.source.location, DatabaseTable)
    kind = feed.source.watermark and feed.columns[feed.source.watermark].kind
    return hashes.of_value([feed.source.location.table, feed.source.location.query, feed.source.watermark, kind], 12)


class Scale:
    """Turns the watermark column's values into numbers, and back."""

    def __init__(self, feed: Feed) -> None:
        assert feed.source.watermark
        self.feed, self.kind = feed, feed.columns[feed.source.watermark].kind

    def number(self, moment: datetime) -> int:
        zone = UTC if self.kind == "timestamptz" else self.feed.contract.zone
        return (moment.astimezone(zone).replace(tzinfo=None) - _EPOCH) // _TICK

    def moment(self, number: int) -> datetime:
        """With the offset of the feed's zone, so that it means the same to a column with a zone and one without."""
        wall = _EPOCH + max(number * _TICK, datetime(2, 1, 1) - _EPOCH)
        if self.kind != "timestamptz":
            return wall.replace(tzinfo=self.feed.contract.zone)
        return wall.replace(tzinfo=UTC).astimezone(self.feed.contract.zone)

    def shown(self, number: int) -> int | str:
        if self.kind == "int":
            return number
        moment = self.moment(number)
        return str(
            moment.date()
            if self.kind == "date"
            else moment.replace(tzinfo=None)
            if self.kind == "timestamp"
            else moment
        )

    def given(self, value: str | date | int | None, end: bool) -> int | None:
        if value is None:
            return None
        if self.kind != "int":
            return self.number(times.instant(value, self.feed.contract.zone, end_of_day=end))
        if not str(value).removeprefix("-").isdecimal():
            raise UsageError(f"The watermark {self.feed.source.watermark} is an int, and {shown(value)} is not.")
        return int(str(value))

    def back(self, mark: int) -> int:
        """The least watermark that a row can get from one lookback before the mark on, though the clocks go back."""
        lookback, zone = self.feed.source.lookback or 0, self.feed.contract.zone
        if self.kind == "int":
            return mark - int(lookback)
        then = self.moment(mark).astimezone(UTC) - (times.duration(str(lookback)) if lookback else timedelta())
        offsets = [(then + timedelta(hours=hours)).astimezone(zone).utcoffset() or timedelta() for hours in (0, 2)]
        if self.kind == "timestamptz":  # The column in the database may have no zone all the same.
            return self.number(then - (offsets[0] - min(offsets)))
        return (then.astimezone(timezone(min(offsets))).replace(tzinfo=None) - _EPOCH) // _TICK


class Extractions:
    def __init__(self, feed: Feed, entries: list[Entry], known: list[Delivery]) -> None:
        self.feed, self._entries, stream = feed, entries, stream_of(feed)
        self._copied = {e["delivery"]: e for e in entries if e["kind"] == "delivery" and e.get("stream") == stream}
        self.known = [one for one in known if one.delivery in self._copied and one.status != "retracted"]
        serving = {one.data for one in self._with("loaded", FULL, CHANGES)}
        highest = (entry.get("highest") for entry in entries if entry["kind"] == "load" and entry["data"] in serving)
        self.mark: int | None = max((one for one in highest if one is not None), default=None)

    def reach_of(self, one: Delivery) -> Reach:
        entry = self._copied[one.delivery]
        return Reach(entry["reach"], entry["low"], entry["high"])

    def _with(self, status: str, *kinds: str) -> list[Delivery]:
        return [one for one in self.known if one.status == status and self.reach_of(one).kind in kinds]

    def next_reach(self) -> Reach:
        """It takes in the range of any that failed, so that those can be superseded."""
        if self.mark is None or not (snapshots := self._with("loaded", FULL)):
            return Reach()
        if every := self.feed.source.reconcile_every:
            checks = (entry["began_at"] for entry in self._entries if entry["kind"] == "reconciled")
            if times.now() - max([snapshots[-1].modified_at, *map(datetime.fromisoformat, checks)]) >= times.duration(
                every
            ):
                return Reach()
        failed = (self.reach_of(one).low or 0 for one in self._with("failed", CHANGES))
        return Reach(CHANGES, min([Scale(self.feed).back(self.mark), *failed]))

    def would_supersede(self, reach: Reach) -> bool:
        return any(
            (reach.low is None or (other.low is not None and reach.low <= other.low))
            and (reach.high is None or (other.high is not None and reach.high >= other.high))
            for other in map(self.reach_of, self._with("failed", FULL, CHANGES, BACKFILL))
        )
