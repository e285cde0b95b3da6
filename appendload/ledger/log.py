"""Reads and appends one feed's ledger."""

from collections.abc import Iterable
from datetime import datetime

from appendload import hashes, times
from appendload.config import Feed
from appendload.errors import StoreError
from appendload.ledger.entries import NAME, Entry, decode, encode, name_of, subjects
from appendload.ledger.pack import read_pack
from appendload.parallel import each
from appendload.store import Lake, Missing
from appendload.store.derived import Derived
from appendload.store.lake import Damaged

WORTH_A_PACK = 16


class Ledger:
    """The entries that existed when it was made, and those written or met through it since."""

    def __init__(self, lake: Lake, feed_name: str, listed: bool = True) -> None:
        self.lake, self.feed_name = lake, feed_name
        self.folder = f"{feed_name}/ledger/"
        lake.check_format()
        found = [name for name in lake.store.names(self.folder) if NAME.fullmatch(name)] if listed else []
        # A listing is no snapshot: it can show an outcome yet miss the delivery entry written just before it.
        implied = set().union(*(subjects(found, kind) for kind in ("load", "failure", "mark")))
        self.names = found + [name_of(unseen, "delivery") for unseen in implied - subjects(found, "delivery")]
        self._entries: dict[str, Entry] = {}
        self.derived = Derived(lake, feed_name)
        self.packed = 0
        """How many entries came from the pack."""
        self.raced = False
        """Whether another loader has been seen at work on the same files."""

    def met(self, *ids: str) -> dict[str, Entry]:
        return {name: entry for name, entry in list(self._entries.items()) if name.startswith(ids)}

    def learn(self, entries: dict[str, Entry]) -> None:
        """Take in entries that were written on our behalf."""
        self._entries.update(entries)

    def named_entries(self) -> dict[str, Entry]:
        if len(self.names) - len(self._entries) > WORTH_A_PACK:
            pack = read_pack(self.derived)
            self.packed, listed = len(pack), set(self.names)
            # An entry that only the pack has is newer than the listing, or lost. Reading it tells which.
            self.names += [name for name in pack if name not in listed]
            self._entries |= {name: entry for name, entry in pack.items() if name in listed}
        unread = [name for name in self.names if name not in self._entries]
        for _ in each(self.get, unread, 1 if self.lake.store.root else 16):
            pass
        return dict(self._entries)

    def entries(self, kind: str | None = None, known_at: datetime | None = None) -> list[Entry]:
        found: Iterable[Entry] = self.named_entries().values()
        if known_at:
            limit = times.iso(known_at)
            found = (entry for entry in found if entry["written_at"] <= limit)
        return [entry for entry in found if kind in (None, entry["kind"])]

    def get(self, name: str) -> Entry:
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

    def append(self, name: str, entry: Entry) -> tuple[Entry, bool]:
        """Create the entry if its name is free. Returns the entry that has the name, and whether it is this one."""
        if name in self._entries:
            return self._entries[name], False
        self.lake.prepare()
        entry = entry | {"written_at": times.iso(times.now())}
        if self.lake.store.create(self.folder + name, encode(entry)):
            self._entries[name] = entry
            return entry, True
        # A timed-out PUT may have landed, so the entry that is there may be this very one.
        winner = self.get(name)
        self.raced |= winner != entry and entry["kind"] == "delivery"
        return winner, winner == entry

    def record_contract(self, feed: Feed) -> None:
        entry = {"kind": "contract", "contract": feed.contract.hash, "settings": feed.contract.settings}
        self.append(name_of(feed.contract.hash, "contract"), entry)

    def record_load(self, entry: Entry, after: int) -> Entry:
        """Number the load. If a racer has just made the same one, that one stands."""
        for number in range(after + 1, after + 1000):
            winner, _ = self.append(name_of(entry["delivery"], "load", number), entry | {"number": number})
            if winner["contract"] == entry["contract"]:
                return winner
        raise StoreError(f"Too many loaders are racing for delivery {entry['delivery']}. Run again.")

    def record_failure(self, entry: Entry) -> Entry:
        """Named for its content, so that failing the same way again adds nothing."""
        cause = hashes.of_value([entry["contract"], entry["error"]], 12)
        return self.append(name_of(entry["delivery"], "failure", cause), entry)[0]

    def record_again(self, outcome: Entry, objects: dict[str, str]) -> None:
        """The same outcome with other objects. The delivery's loads keep their order, as the last may be serving."""
        delivery = outcome["delivery"]
        if outcome["kind"] == "failure":
            self.append(name_of(delivery, "failure", hashes.of_value(objects, 12)), outcome | objects)
            return
        loads = [self.get(name) for name in self.names if name.startswith(f"{delivery}.load.")]
        last = max(loads, key=lambda load: load["number"])
        again = self.record_load(outcome | objects, last["number"])
        if last["contract"] != outcome["contract"]:
            self.record_load(last, again["number"])
