"""Holds back files that may still be being written."""

from datetime import datetime, timedelta

from appendload import times
from appendload.config import Feed
from appendload.ledger.batches import SourcePath
from appendload.text import some

SETTLE_ON_A_SERVER = "2m"
# A server's clock or zone can be this far ahead. A time beyond it is a mistake, for which waiting would never end.
FURTHEST_AHEAD = timedelta(days=1)


class Unsettled:
    """The files that have changed too lately, and with them the other parts of their batches."""

    def __init__(self, feed: Feed, default: str | None) -> None:
        self._feed, self._default, self._now = feed, default, times.now()
        self._files: dict[SourcePath, datetime] = {}
        """With the time at which each will have settled."""
        self._batches: set[tuple[str | None, datetime]] = set()

    @property
    def is_possible(self) -> bool:
        return bool(self._default) or any(own.source.settle for own in self._feed.with_suppliers)

    def consider(self, path: SourcePath, modified: datetime) -> None:
        settle = self._feed.of(path.supplier).source.settle or self._default
        wait = times.duration(settle) if settle else None
        if wait and self._now - wait < modified < self._now + FURTHEST_AHEAD:
            self._files[path] = modified + wait
            if batch := self._batch(path):
                self._batches.add(batch)

    def warning(self) -> str | None:
        if not self._files:
            return None
        until = f"{max(self._files.values()) + timedelta(seconds=59):%Y-%m-%d %H:%M} UTC"
        files = some(sorted(path.file for path in self._files))
        return f"waiting until {until} for files that may still be being written (settle): {files}."

    def includes(self, path: SourcePath) -> bool:
        return path in self._files or (bool(self._batches) and self._batch(path) in self._batches)

    def _batch(self, path: SourcePath) -> tuple[str | None, datetime] | None:
        contract = self._feed.of(path.supplier).contract
        moment = contract.path_time(path.source_key, path.file) if contract.timed_by_path else None
        return (path.supplier, moment) if moment else None
