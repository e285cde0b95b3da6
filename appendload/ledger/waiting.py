"""The entries that wait for a ledger's next commit, and what becomes of them if a racer has taken their names."""

import threading
import time
from collections import ChainMap
from typing import cast

from appendload import times
from appendload.ledger.commits import Entries
from appendload.ledger.entries import DeliveryEntry, Entry, name_of

Batch = list[tuple[str, Entry]]
LONGEST_WAIT = 1.0  # Seconds.
_MOST_WAITING = 1000


class WaitingEntries:
    def __init__(self) -> None:
        self._entries: Batch = []
        self._lock, self._since, self._written = threading.Lock(), 0.0, 0
        self.disputed: set[str] = set()
        """Deliveries of which a racer's copy stands, and differs. Outcomes of ours are not written for them."""

    def add(self, name: str, entry: Entry) -> None:
        with self._lock:
            self._since = self._since if self._entries else time.monotonic()
            self._entries.append((name, entry))

    @property
    def is_due(self) -> bool:
        """A run's first commits are small, so that racers soon learn of each other."""
        is_full = len(self._entries) > min(self._written, _MOST_WAITING)
        return is_full or time.monotonic() - self._since > LONGEST_WAIT

    def batch(self) -> Batch:
        with self._lock:
            return list(self._entries)

    def done(self, batch: Batch) -> None:
        with self._lock:
            del self._entries[: len(batch)]
            self._since, self._written = time.monotonic(), self._written + len(batch)

    def drop(self, name: str) -> None:
        with self._lock:
            self._entries = [waiting for waiting in self._entries if waiting[0] != name]

    def settle(self, batch: Batch, in_log: Entries) -> tuple[Entries, list[str]]:
        """The entries to write after those of the log, and the names that the batch will then have."""
        fresh: Entries = {}
        taken, names, now = ChainMap(fresh, in_log), [], times.iso(times.now())
        for name, entry in batch:
            if entry["kind"] == "delivery" and name in taken:
                theirs = cast(DeliveryEntry, taken[name])
                if (theirs["sha256"], theirs["file"]) != (entry["sha256"], entry["file"]):
                    self.disputed.add(entry["delivery"])
            if entry["kind"] in ("load", "failure") and entry.get("delivery") in self.disputed:
                continue
            # A racer's load under the same contract stands for ours. After any other, ours takes the next number.
            while entry["kind"] == "load" and name in taken and taken[name].get("contract") != entry["contract"]:
                entry = {**entry, "number": entry["number"] + 1}
                name = name_of(entry["delivery"], "load", entry["number"])
            if name not in taken:
                fresh[name] = cast(Entry, {**entry, "written_at": now})
            names.append(name)
        return fresh, names
