"""Reads and appends one feed's ledger."""

import threading
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from importlib.metadata import version
from typing import Literal, TypeVar, cast, overload

from appendload import hashes, times
from appendload.config import Contract
from appendload.errors import StoreError
from appendload.lazy import lazy
from appendload.ledger.commits import Entries
from appendload.ledger.entries import (
    WHOLE_FEED,
    AcceptanceEntry,
    AnswersEntry,
    ArchivedEntry,
    BatchEntry,
    ContractEntry,
    DeliveryEntry,
    Entry,
    FailureEntry,
    LoadEntry,
    OutcomeEntry,
    PresenceEntry,
    ReconciledEntry,
    RefusedEntry,
    RewriteEntry,
    ScrubEntry,
    SparedEntry,
    name_of,
)
from appendload.ledger.log import Log
from appendload.ledger.memo import Memo
from appendload.ledger.rewrites import Rewrites, with_rewrites
from appendload.ledger.waiting import WaitingEntries
from appendload.ledger.worked_out import WorkedOut
from appendload.store import Lake
from appendload.store.lake import Damaged
from appendload.store.lake_cache import LakeCache

AnEntry = TypeVar("AnEntry", bound=Entry)


class _Known:
    """Entries by name and by kind, and the last rewrite of each key."""

    def __init__(self, entries: Iterable[tuple[str, Entry]]) -> None:
        self.by_name: Entries = {}
        self.by_kind: dict[str, list[Entry]] = defaultdict(list)
        self.rewrites: Rewrites = {}
        self.standing: list[Entry] | None = None
        self.add(entries)

    def add(self, entries: Iterable[tuple[str, Entry]]) -> None:
        for name, entry in entries:
            if name not in self.by_name:
                self.by_name[name], self.standing = entry, None
                self.by_kind[entry["kind"]].append(entry)
                if (
                    entry["kind"] == "rewrite"
                    and entry["number"] >= self.rewrites.get(entry["replaces"], entry)["number"]
                ):
                    self.rewrites[entry["replaces"]] = entry


class Ledger:
    """The entries that existed when it was made, and those written through it since. Threads may share it.

    Args:
        entries: Start with just these.
        log: One that has been listed already.
    """

    def __init__(self, lake: Lake, feed_name: str, entries: Entries | None = None, log: Log | None = None) -> None:
        self.lake, self.feed_name = lake, feed_name
        lake.check_format()
        self.feed_folder = lake.folder_of(feed_name)
        self.folder = f"{self.feed_folder}/ledger/"
        self.waiting = WaitingEntries()
        self._lock, self._committing = threading.RLock(), threading.Lock()
        if log or entries is None:
            self.log = log or Log(lake, self.feed_folder)
        self._given, self._worked_out = entries, WorkedOut()
        self.number = self.log.number if entries is None else 0
        """That of the last commit when it was made."""

    @lazy
    def log(self) -> Log:
        return Log(self.lake, self.feed_folder)

    @property
    def cache(self) -> LakeCache:
        return self.log.cache

    @property
    def memo(self) -> Memo:
        return self.log.memo

    def stamp(self, *inputs: object) -> str:
        """A hash of these, this release, and the entries that it was made with. None of those is read."""
        last = [self.number, self.log.mark(self.number)] if self.number else self.log.loose
        return hashes.of_value([version("appendload"), last, *inputs], 32)

    @property
    def _known(self) -> _Known:
        with self._lock:
            return self._read

    @lazy
    def _read(self) -> _Known:
        return _Known((self.log.entries_through(self.number) if self._given is None else self._given).items())

    def again(self, ask_store: bool = True) -> "Ledger":
        """The ledger as it is now. Unless others have written to it, nothing is read again."""
        must_list = self.log.has_other_writers or (ask_store and self.log.has_changed())
        if not must_list and self.number == self.log.number:
            return self
        newer = Ledger(self.lake, self.feed_name, log=None if must_list else self.log)
        newer._worked_out = self._worked_out
        return newer

    def worked_out(self, entries: list[Entry]) -> WorkedOut:
        """It is kept from one call to the next only for the ledger's own entries as they stand."""
        if entries is not self.entries():
            return WorkedOut()
        with self._lock:
            if (
                entries != self._worked_out.entries
            ):  # It may come from the ledger before `again`, with a list of its own.
                self._worked_out = WorkedOut(entries)
            return self._worked_out

    @property
    def names(self) -> list[str]:
        return list(self._known.by_name)

    def named_entries(self) -> Entries:
        """All of them, as they are stored."""
        with self._lock:
            return dict(self._known.by_name)

    def as_it_stands(self, entry: AnEntry) -> AnEntry:
        """With the objects that `erase` and `expire` have put in place of those that it names."""
        return cast(AnEntry, with_rewrites([entry], self._known.rewrites)[0])

    def entries(self, known_at: datetime | None = None) -> list[Entry]:
        """All of them as they stand, or those written by `known_at` and all that say what has expired."""
        with self._lock:
            known = self._known
            if known.standing is None:
                known.standing = with_rewrites(list(known.by_name.values()), known.rewrites)
            found = known.standing
        if known_at is None:
            return found
        limit = times.iso(known_at)
        return [entry for entry in found if entry["written_at"] <= limit or entry.get("horizon")]

    @overload
    def of_kind(self, kind: Literal["delivery"]) -> list[DeliveryEntry]: ...
    @overload
    def of_kind(self, kind: Literal["load"]) -> list[LoadEntry]: ...
    @overload
    def of_kind(self, kind: Literal["batch"]) -> list[BatchEntry]: ...
    @overload
    def of_kind(self, kind: Literal["reconciled"]) -> list[ReconciledEntry]: ...
    @overload
    def of_kind(self, kind: Literal["answers"]) -> list[AnswersEntry]: ...
    @overload
    def of_kind(self, kind: Literal["archived"]) -> list[ArchivedEntry]: ...
    @overload
    def of_kind(self, kind: Literal["refused"]) -> list[RefusedEntry]: ...
    @overload
    def of_kind(self, kind: Literal["accept"]) -> list[AcceptanceEntry]: ...
    @overload
    def of_kind(self, kind: Literal["contract"]) -> list[ContractEntry]: ...
    @overload
    def of_kind(self, kind: Literal["rewrite"]) -> list[RewriteEntry]: ...
    @overload
    def of_kind(self, kind: Literal["scrub"]) -> list[ScrubEntry]: ...
    @overload
    def of_kind(self, kind: Literal["spared"]) -> list[SparedEntry]: ...
    @overload
    def of_kind(self, kind: Literal["removed", "returned"]) -> list[PresenceEntry]: ...
    @overload
    def of_kind(self, kind: str) -> list[Entry]: ...
    def of_kind(self, kind: str) -> object:
        with self._lock:
            return with_rewrites(list(self._known.by_kind.get(kind, ())), self._known.rewrites)

    def numbered(self, kind: str) -> list[Entry]:
        """In order, those of a kind that is numbered for the whole feed. Raises `Damaged` if one is lost."""
        last = max((cast(int, entry.get("number")) for entry in self.of_kind(kind)), default=0)
        return [self.get(name_of(WHOLE_FEED, kind, number)) for number in range(1, last + 1)]

    def last_seen(self) -> dict[str, PresenceEntry]:
        """Each delivery's latest `removed` or `returned` entry."""
        entries = sorted((*self.of_kind("removed"), *self.of_kind("returned")), key=lambda entry: entry["number"])
        return {entry["delivery"]: entry for entry in entries}

    def has(self, name: str) -> bool:
        return name in self._known.by_name

    def seen_of_others(self, name: str) -> Entry | None:
        """An entry that a racer has written, if a lost race has brought it to light."""
        return self.log.entries().get(name) if self._given is None and self.log.has_other_writers else None

    def get(self, name: str) -> Entry:
        """Raises `Damaged` if it is missing."""
        if not self.has(name):
            raise Damaged(self.lake.store.url + self.folder, f"lacks the entry {name}")
        return self._known.by_name[name]

    def delivery(self, delivery: str) -> DeliveryEntry:
        return self.as_it_stands(cast(DeliveryEntry, self.get(name_of(delivery, "delivery"))))

    def load(self, delivery: str, number: int) -> LoadEntry:
        return self.as_it_stands(cast(LoadEntry, self.get(name_of(delivery, "load", number))))

    def contract(self, contract: str) -> ContractEntry:
        return cast(ContractEntry, self.get(name_of(contract, "contract")))

    def add(self, name: str, entry: Entry) -> None:
        """It waits for the next `commit`, and is then written if its name is free."""
        self.waiting.add(name, entry)

    def commit(self) -> None:
        """Write all that waits, as one object. If it raises, they go on waiting."""
        with self._committing:
            if not (batch := self.waiting.batch()):
                return
            names: list[str] = []

            def choose(in_log: Entries) -> Entries:
                fresh, names[:] = self.waiting.settle(batch, in_log)
                return fresh

            self.log.commit(choose)
            self.waiting.done(batch)
            self.take_in({name: self.log.entries()[name] for name in names})

    def take_in(self, entries: Entries) -> None:
        """Add entries that are written already."""
        with self._lock:
            self._known.add(entries.items())

    def append(self, name: str, entry: AnEntry) -> AnEntry:
        """Commit the entry now, if its name is free. Returns the entry that has the name, which may be a racer's."""
        if not self.has(name):
            self.add(name, entry)
            try:
                self.commit()
            except StoreError:  # The caller takes it for undone, so no later commit may bring it along.
                with self._committing:
                    self.waiting.drop(name)
                raise
        return cast(AnEntry, self.get(name))

    def add_contract(self, contract: Contract) -> None:
        if not self.has(name := name_of(contract.hash, "contract")):
            self.add(name, ContractEntry(kind="contract", contract=contract.hash, settings=contract.settings))

    def add_load(self, entry: LoadEntry) -> None:
        self.add(name_of(entry["delivery"], "load", entry["number"]), entry)

    def add_failure(self, entry: FailureEntry) -> None:
        """Named for its content, so that failing the same way again adds nothing."""
        after: list[object] = [entry["after_load"]] if "after_load" in entry else []
        if "erasures" in entry:  # The entry of its last failure may have lost its message.
            after.append({"erasures": entry["erasures"]})
        cause = hashes.of_value([entry["contract"], entry["error"], *after], 12)
        self.add(name_of(entry["delivery"], "failure", cause), entry)

    def record_again(self, outcome: OutcomeEntry, objects: dict[str, str]) -> None:
        """The same outcome with other objects. The delivery's loads keep their order, as the last may be serving."""
        delivery, renewed = outcome["delivery"], cast(OutcomeEntry, {**outcome, **objects})
        renewed.pop("erasures", None)  # So that a sweep checks the new objects.
        if renewed["kind"] == "failure":
            self.add(name_of(delivery, "failure", hashes.of_value(objects, 12)), renewed)
        else:
            loads = (load for load in self.of_kind("load") if load["delivery"] == delivery)
            last = max(loads, key=lambda load: load["number"])
            self.add_load({**renewed, "number": last["number"] + 1})
            if last["contract"] != outcome["contract"]:
                self.add_load({**last, "number": last["number"] + 2})
        self.commit()
