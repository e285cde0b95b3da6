"""Notices that a file has gone from the supplier, or come back. `views/core/removals.sql` says what that means."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Literal

from appendload import times
from appendload.config import Contract
from appendload.ledger import DeliveryEntry
from appendload.ledger.entries import PresenceEntry
from appendload.sources.base import SourceFile

_ONE_REWRITE = timedelta(hours=1)  # Files that a versioned bucket lost within this time went together.


class Presence:
    """Compares one supplier's listing with its ledger.

    Args:
        listed: All its files and versions, whether or not the run was asked for them.
        last_seen: Each delivery's latest `removed` or `returned` entry.
        was_looked_for: Whether the listing would have shown a file with this source key.
    """

    def __init__(
        self,
        contract: Contract,
        listed: list[SourceFile],
        copied: list[DeliveryEntry],
        last_seen: dict[str, PresenceEntry],
        was_looked_for: Callable[[str], bool],
    ) -> None:
        self._contract, self._listed = contract, listed
        self._copied = [entry for entry in copied if not entry.get("was_only_copy")]  # Nobody took those back.
        self._last_seen, self._was_looked_for = last_seen, was_looked_for
        self._there = {file.source_key: file for file in listed if file.is_latest}

    def news(self) -> list[PresenceEntry]:
        """The entries that the ledger lacks."""
        listed_ids = {file.delivery for file in self._listed}
        gone = {entry["delivery"]: entry for entry in (*self._rolled_back(listed_ids), *self._removed())}
        there_ids = {file.delivery for file in self._there.values()}
        returned = [self._entry(delivery, "returned") for delivery in there_ids if self._is_recorded_as_gone(delivery)]
        return [entry for entry in gone.values() if self._is_news(entry)] + returned

    def _is_news(self, entry: PresenceEntry) -> bool:
        """A path that was seen empty may get an older version back later, and that is a rollback too."""
        delivery = entry["delivery"]
        if not self._is_recorded_as_gone(delivery):
            return True
        return entry["rolled_back"] and not self._last_seen[delivery].get("rolled_back")

    def _is_recorded_as_gone(self, delivery: str) -> bool:
        return delivery in self._last_seen and self._last_seen[delivery]["kind"] == "removed"

    def _entry(self, delivery: str, kind: Literal["removed", "returned"]) -> PresenceEntry:
        number = self._last_seen[delivery]["number"] + 1 if delivery in self._last_seen else 1
        return PresenceEntry(kind=kind, delivery=delivery, number=number)

    def _rolled_back(self, listed_ids: set[str]) -> Iterator[PresenceEntry]:
        """Versions that are gone, while an older one is what their path holds."""
        ranks = {entry["delivery"]: (entry["modified_at"], entry["sequence"]) for entry in self._copied}
        for entry in self._copied:
            if entry["delivery"] in listed_ids or not (now := self._there.get(entry["source_key"])):
                continue
            if ranks.get(now.delivery, (times.iso(now.modified), float("inf"))) < ranks[entry["delivery"]]:
                yield {**self._entry(entry["delivery"], "removed"), "rolled_back": True}

    def _removed(self) -> Iterator[PresenceEntry]:
        """The last version of each path that holds nothing now."""
        last: dict[str, tuple[str, str, str]] = {}  # By source key: its modified time, its id and its `_file`.
        for entry in sorted(self._copied, key=lambda entry: (entry["modified_at"], entry["sequence"])):
            if not self._last_seen.get(entry["delivery"], {"rolled_back": False}).get("rolled_back"):
                last[entry["source_key"]] = entry["modified_at"], entry["delivery"], entry["file"]
        deleted_at: dict[str, datetime] = {}
        for source_file in self._listed:
            if source_file.ended and source_file.source_key not in self._there:
                last[source_file.source_key] = times.iso(source_file.modified), source_file.delivery, source_file.file
                deleted_at[source_file.source_key] = source_file.ended
        missing = {
            key: version
            for key, version in last.items()
            if key not in self._there and not self._is_recorded_as_gone(version[1]) and self._was_looked_for(key)
        }
        if not missing:
            return

        newest_copied: dict[datetime | None, str] = defaultdict(str)
        for entry in self._copied:
            batch = self._batch(entry["source_key"], entry["file"])
            newest_copied[batch] = max(newest_copied[batch], entry["modified_at"])
        ended: dict[datetime | None, list[tuple[datetime, str]]] = defaultdict(list)
        for source_file in self._listed:
            if source_file.ended:
                ended[self._batch(source_file.source_key, source_file.file)].append(
                    (source_file.ended, times.iso(source_file.modified))
                )

        for key, (modified_at, delivery, file) in missing.items():
            found, beside = self._entry(delivery, "removed"), [modified_at]
            if batch := self._batch(key, file):
                beside.append(newest_copied[batch])
            if key in deleted_at:
                found["removed_at"] = times.iso(deleted_at[key])
                beside += [written for end, written in ended[batch] if batch and end <= deleted_at[key] + _ONE_REWRITE]
            yield {**found, "rolled_back": False, "timing": self._contract.timing, "beside_until": max(beside)}

    def _batch(self, source_key: str, file: str) -> datetime | None:
        return self._contract.path_time(source_key, file) if self._contract.timed_by_path else None
