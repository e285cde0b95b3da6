"""Reads and appends one feed's ledger."""

import threading
from collections.abc import Iterable
from datetime import datetime
from typing import Literal, TypeVar, cast, overload

from appendload import hashes, times
from appendload.config import Contract
from appendload.errors import StoreError
from appendload.lazy import lazy
from appendload.ledger.entries import (
    NAME,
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
    decode,
    encode,
    name_of,
    numbers_of,
    subjects,
)
from appendload.ledger.pack import read_pack
from appendload.ledger.rewrites import Rewrites, last_rewrites, with_rewrites
from appendload.parallel import each
from appendload.store import Lake, Missing
from appendload.store.lake import Damaged
from appendload.store.lake_cache import LakeCache

WORTH_A_PACK = 16
AnEntry = TypeVar("AnEntry", bound=Entry)


class Ledger:
    """The entries that existed when it was made, and those written or read through it since.

    Without `listed` it starts empty, and reads entries only by name.
    """

    def __init__(self, lake: Lake, feed_name: str, listed: bool = True) -> None:
        self.lake, self.feed_name = lake, feed_name
        lake.check_format()
        self.feed_folder = lake.folder_of(feed_name)
        self.folder = f"{self.feed_folder}/ledger/"
        found = [name for name in lake.store.names(self.folder) if NAME.fullmatch(name)] if listed else []
        # A listing is no snapshot: it can show an outcome yet miss the delivery entry written just before it.
        implied = set().union(*(subjects(found, kind) for kind in ("load", "failure", "mark")))
        self.names = found + [name_of(unseen, "delivery") for unseen in implied - subjects(found, "delivery")]
        self._entries: dict[str, Entry] = {}
        self._rewrites: Rewrites = {}
        self._has_unread_rewrites = bool(subjects(found, "rewrite"))
        self._lock = threading.Lock()
        self.packed = 0
        """How many entries came from the pack."""
        self.raced = False
        """Whether another loader has been seen at work on the same files."""

    @lazy
    def cache(self) -> LakeCache:
        sweeps = numbers_of(self.names, "swept")
        return LakeCache(self.lake, self.feed_folder, str(sweeps[-1]) if sweeps else "")

    def entries_about(self, *ids: str) -> dict[str, Entry]:
        """Of the entries read or written so far, those of these deliveries or contracts."""
        return {name: entry for name, entry in list(self._entries.items()) if name.startswith(ids)}

    def take_in(self, entries: dict[str, Entry]) -> None:
        """Add entries that another process wrote for this run."""
        self._entries.update(entries)
        self._note_rewrites(entries.values())

    def _note_rewrites(self, entries: Iterable[Entry]) -> None:
        if found := last_rewrites(entries):
            with self._lock:
                self._rewrites = last_rewrites([*self._rewrites.values(), *found.values()])

    def as_it_stands(self, entry: AnEntry) -> AnEntry:
        """With the objects that `erase` and `expire` have put in place of those that it names."""
        if self._has_unread_rewrites:
            self.named_entries()
        return cast(AnEntry, with_rewrites(entry, self._rewrites))

    def with_only(self, entries: dict[str, Entry]) -> "Ledger":
        """The same ledger, as if a listing had shown just these."""
        other = Ledger(self.lake, self.feed_name, listed=False)
        other.names = list(entries)
        other.take_in(entries)
        return other

    def named_entries(self) -> dict[str, Entry]:
        """All of them, as they are stored."""
        if len(self.names) - len(self._entries) > WORTH_A_PACK:
            pack = read_pack(self.cache)
            self.packed, listed = len(pack), set(self.names)
            # An entry that only the pack has is newer than the listing, or lost. Reading it tells which.
            self.names += [name for name in pack if name not in listed]
            self._entries |= {name: entry for name, entry in pack.items() if name in listed}
        unread = [name for name in self.names if name not in self._entries]
        for _ in each(self.get, unread, 1 if self.lake.store.root else 16):
            pass
        entries = dict(self._entries)
        self._note_rewrites(entries.values())
        self._has_unread_rewrites = False
        return entries

    def entries(self, known_at: datetime | None = None) -> list[Entry]:
        """All of them as they stand, or those written by `known_at` and all that say what has expired."""
        found = [with_rewrites(entry, self._rewrites) for entry in self.named_entries().values()]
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
    def of_kind(self, kind: Literal["accept"]) -> list[AcceptanceEntry]: ...
    @overload
    def of_kind(self, kind: Literal["removed", "returned"]) -> list[PresenceEntry]: ...
    def of_kind(self, kind: str) -> object:
        return [entry for entry in self.entries() if entry["kind"] == kind]

    def last_seen(self) -> dict[str, PresenceEntry]:
        """Each delivery's latest `removed` or `returned` entry."""
        entries = sorted((*self.of_kind("removed"), *self.of_kind("returned")), key=lambda entry: entry["number"])
        return {entry["delivery"]: entry for entry in entries}

    def get(self, name: str) -> Entry:
        """Raises `Damaged` if it is missing or unreadable."""
        if name not in self._entries:
            url = self.lake.store.url + self.folder + name
            try:
                entry = decode(self.lake.store.read(self.folder + name))
            except Missing:
                raise Damaged(url, "is missing") from None
            if entry is None:
                raise Damaged(url, "is not a ledger entry")
            self._entries[name] = entry
        return self._entries[name]

    def delivery(self, delivery: str) -> DeliveryEntry:
        return self.as_it_stands(cast(DeliveryEntry, self.get(name_of(delivery, "delivery"))))

    def load(self, delivery: str, number: int) -> LoadEntry:
        return self.as_it_stands(cast(LoadEntry, self.get(name_of(delivery, "load", number))))

    def contract(self, contract: str) -> ContractEntry:
        return cast(ContractEntry, self.get(name_of(contract, "contract")))

    def append(self, name: str, entry: AnEntry) -> AnEntry:
        """Create the entry if its name is free. Returns the entry that has the name, which may be a racer's."""
        if name not in self._entries:
            self.lake.prepare()
            stamped = cast(Entry, {**entry, "written_at": times.iso(times.now())})
            if self.lake.store.create(self.folder + name, encode(stamped)):
                self._entries[name] = stamped
            # A timed-out PUT may have landed, so the entry that is there may be this very one.
            elif self.get(name) != stamped and stamped["kind"] == "delivery":
                self.raced = True
            self._note_rewrites([self._entries[name]])
        return cast(AnEntry, self._entries[name])

    def record_contract(self, contract: Contract) -> None:
        entry = ContractEntry(kind="contract", contract=contract.hash, settings=contract.settings)
        self.append(name_of(contract.hash, "contract"), entry)

    def record_load(self, entry: LoadEntry, after: int) -> LoadEntry:
        """Give the load the first free number past `after`. If a racer has just made the same one, that one stands."""
        for number in range(after + 1, after + 1000):
            numbered: LoadEntry = {**entry, "number": number}
            winner = self.append(name_of(entry["delivery"], "load", number), numbered)
            if winner["contract"] == entry["contract"]:
                return winner
        raise StoreError(f"Too many loaders are racing for delivery {entry['delivery']}. Run again.")

    def record_failure(self, entry: FailureEntry) -> FailureEntry:
        """Named for its content, so that failing the same way again adds nothing."""
        after: list[object] = [entry["after_load"]] if "after_load" in entry else []
        if "erasures" in entry:  # The entry of its last failure may have lost its message.
            after.append({"erasures": entry["erasures"]})
        cause = hashes.of_value([entry["contract"], entry["error"], *after], 12)
        return self.append(name_of(entry["delivery"], "failure", cause), entry)

    def record_again(self, outcome: OutcomeEntry, objects: dict[str, str]) -> None:
        """The same outcome with other objects. The delivery's loads keep their order, as the last may be serving."""
        delivery, renewed = outcome["delivery"], cast(OutcomeEntry, {**outcome, **objects})
        renewed.pop("erasures", None)  # So that a sweep checks the new objects.
        if renewed["kind"] == "failure":
            self.append(name_of(delivery, "failure", hashes.of_value(objects, 12)), renewed)
            return
        numbers = (int(name.split(".")[2]) for name in self.names if name.startswith(f"{delivery}.load."))
        last = self.load(delivery, max(numbers))
        again = self.record_load(renewed, last["number"])
        if last["contract"] != outcome["contract"]:
            self.record_load(last, again["number"])
