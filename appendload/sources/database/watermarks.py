"""A database feed's watermark, and the range to read next. Both come from the ledger alone.

Watermarks are whole numbers here: an id, or microseconds since 1970 (by the wall clock, if the column has no zone).
"""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone

from appendload import times
from appendload.config import Feed
from appendload.config.source import FULL
from appendload.errors import UsageError
from appendload.ledger.entries import Entry, SourceFacts
from appendload.ledger.statuses import Delivery, deliveries_if_loaded
from appendload.text import shown

CHANGES, BACKFILL = "changes", "backfill"
_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)


@dataclass(frozen=True)
class ReadRange:
    """What an extraction reads. Both bounds are included, and None is open."""

    kind: str = FULL
    low: int | None = None
    high: int | None = None

    @staticmethod
    def of(facts: SourceFacts) -> "ReadRange":
        return ReadRange(facts["reach"], facts["low"], facts["high"])

    @property
    def is_bounded(self) -> bool:
        return self.low is not None or self.high is not None


class WatermarkScale:
    """Turns the watermark column's values into numbers, and back."""

    def __init__(self, feed: Feed) -> None:
        assert feed.source.watermark
        self._column, self._lookback, self._zone = feed.source.watermark, feed.source.lookback, feed.contract.zone
        self.kind = feed.columns[self._column].kind

    def number(self, moment: datetime) -> int:
        zone = UTC if self.kind == "timestamptz" else self._zone
        return (moment.astimezone(zone).replace(tzinfo=None) - _EPOCH) // _MICROSECOND

    def moment(self, number: int) -> datetime:
        """With the offset of the feed's zone, so that it means the same to a column with a zone and one without."""
        wall = _EPOCH + max(number * _MICROSECOND, datetime(2, 1, 1) - _EPOCH)
        if self.kind != "timestamptz":
            return wall.replace(tzinfo=self._zone)
        return wall.replace(tzinfo=UTC).astimezone(self._zone)

    def shown(self, number: int) -> int | str:
        if self.kind == "int":
            return number
        moment = self.moment(number)
        if self.kind == "date":
            return str(moment.date())
        return str(moment.replace(tzinfo=None) if self.kind == "timestamp" else moment)

    def parse(self, value: str | date | int | None, end: bool) -> int | None:
        """The value of `--since`, or with `end` of `--until`."""
        if value is None:
            return None
        if self.kind != "int":
            return self.number(times.instant(value, self._zone, end_of_day=end))
        if not str(value).removeprefix("-").isdecimal():
            raise UsageError(f"The watermark {self._column} is an int, and {shown(value)} is not.")
        return int(str(value))

    def start_of_next_read(self, watermark: int) -> int:
        """The watermark minus the lookback.

        For local times, also step back over the hour that repeats when summer time ends.
        """
        if self.kind == "int":
            return watermark - int(self._lookback or 0)
        lookback = times.duration(str(self._lookback)) if self._lookback else timedelta()
        start = self.moment(watermark).astimezone(UTC) - lookback
        offset, offset_soon = (
            (start + timedelta(hours=hours)).astimezone(self._zone).utcoffset() or timedelta() for hours in (0, 2)
        )
        least_offset = min(offset, offset_soon)
        if self.kind == "timestamptz":  # The column in the database may have no zone all the same.
            return self.number(start - (offset - least_offset))
        return (start.astimezone(timezone(least_offset)).replace(tzinfo=None) - _EPOCH) // _MICROSECOND


class PastExtractions:
    """Those of the feed's present table and watermark column, less any that were retracted."""

    def __init__(self, feed: Feed, entries: list[Entry], known: list[Delivery]) -> None:
        self._feed, self._entries, stream = feed, entries, feed.stream
        self._ranges = {
            entry["delivery"]: ReadRange.of(entry)
            for entry in entries
            if entry["kind"] == "delivery" and entry.get("stream") == stream
        }
        self.deliveries = [
            delivery for delivery in known if delivery.delivery in self._ranges and delivery.status != "retracted"
        ]
        serving = {delivery.data for delivery in self.with_status("loaded", FULL, CHANGES)}
        highest = (entry.get("highest") for entry in entries if entry["kind"] == "load" and entry["data"] in serving)
        self.watermark: int | None = max((number for number in highest if number is not None), default=None)
        """The greatest that has loaded."""

    def range_of(self, delivery: Delivery) -> ReadRange:
        return self._ranges[delivery.delivery]

    def with_status(self, status: str, *kinds: str) -> list[Delivery]:
        return [
            delivery
            for delivery in self.deliveries
            if delivery.status == status and self.range_of(delivery).kind in kinds
        ]

    def next_range(self) -> ReadRange:
        """It includes the range of any that failed, so that those can be superseded."""
        snapshots = self.with_status("loaded", FULL)
        if self.watermark is None or not snapshots or self._is_time_to_reconcile(snapshots[-1].modified_at):
            return ReadRange()
        failed = (self.range_of(delivery).low or 0 for delivery in self.with_status("failed", CHANGES))
        return ReadRange(CHANGES, min([WatermarkScale(self._feed).start_of_next_read(self.watermark), *failed]))

    def _is_time_to_reconcile(self, last_snapshot: datetime) -> bool:
        if not (every := self._feed.source.reconcile_every):
            return False
        checks = (datetime.fromisoformat(entry["began_at"]) for entry in self._entries if entry["kind"] == "reconciled")
        return times.now() - max([last_snapshot, *checks]) >= times.duration(every)

    def would_supersede(self, read: ReadRange, began: datetime) -> bool:
        """Whether an extraction of this range would settle one that failed."""
        if not (failed := {delivery.delivery for delivery in self.deliveries if delivery.status == "failed"}):
            return False
        facts = {"stream": self._feed.stream, "low": read.low, "high": read.high}
        after = deliveries_if_loaded(self._feed, self._entries, f"{read.kind}/next", began, 1, **facts)
        return any(delivery.delivery in failed and delivery.status == "superseded" for delivery in after)
