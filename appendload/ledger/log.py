"""A feed's commits, numbered from 1 with no gap. The numbers only say what is new, never what is current.

A writer creates the next number only if it is free. If it loses, it reads the winner's commit and tries the number
after. It then writes a copy. So a lost commit shows, even if it was the last, and can be put back.
"""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice

from appendload.lazy import lazy
from appendload.ledger import commits
from appendload.ledger.commits import Entries
from appendload.ledger.entries import numbers_of
from appendload.ledger.loose_entries import loose_names, read_loose_entries
from appendload.ledger.memo import Memo
from appendload.ledger.packs import best_packs, read_pack, write_pack
from appendload.parallel import each, stop_if_asked
from appendload.store import Lake, Missing
from appendload.store.base import Full
from appendload.store.config_log import key_of_begun
from appendload.store.lake import Damaged
from appendload.store.lake_cache import LakeCache

_WORTH_A_PACK = 16  # Entries in the log. On a folder, also commits outside the packs.
_MOST_OUTSIDE_BASE = 10_000  # Entries.


class Log:
    """Making it costs two listings. Commits are read when they are first needed."""

    def __init__(self, lake: Lake, feed_folder: str) -> None:
        self.lake, self.feed_folder, self.folder = lake, feed_folder, f"{feed_folder}/ledger/"
        self._cached = lake.store.list(f"{feed_folder}/cache/")
        self.packs = best_packs(self._cached)
        self._read: dict[int, Entries] = {}
        self._lock = threading.RLock()
        self.listed = self._list(self.packed)
        """The names of the commits and copies, from the last packed commit on."""
        if self.packs and not self._is_stored(self.packed, self.packs[-1].mark, self.listed):
            self.packs, self.listed = [], self._list(0)  # They are from before the ledger was restored.
        self.number = _last_of(self.listed)
        """That of the last commit that is known."""
        self.loose = [] if self.number else loose_names(lake, feed_folder)
        """The names of the entries of format 1 or 2, as long as there is no commit."""
        self.has_other_writers = False
        if not self.number and lake.configs.has_begun(feed_folder):
            # Either it has begun since the listing, or all its commits are lost and reading the first will say so.
            self.listed, self.loose = self._list(self.packed), []
            self.number = _last_of(self.listed) or 1

    @property
    def packed(self) -> int:
        return self.packs[-1].last if self.packs else 0

    @property
    def is_loose(self) -> bool:
        """Whether it is still in format 1 or 2."""
        return bool(self.loose) and not self.number

    @property
    def glob(self) -> str:
        """For other programs: matches the objects that have the entries."""
        return "*.*.json" if self.is_loose else f"{commits.START}*.jsonl"

    def _list(self, first: int) -> list[str]:
        names = self.lake.store.names(self.folder, after=commits.stem_of(first))
        return [name for name in names if commits.number_in(name)]

    def has_changed(self) -> bool:
        """Whether the store has another last commit than the last that is known. It costs one request."""
        if self.is_loose:
            return bool(self._list(0)) or self.loose != loose_names(self.lake, self.feed_folder)
        listed = self._list(self.number)
        if _last_of(listed) != self.number:
            return True
        return bool(self.number) and not self._is_stored(self.number, self.mark(self.number), listed)

    def _is_stored(self, number: int, mark: str, listed: list[str]) -> bool:
        """False if another commit has that number in the store. Its copy's name says so, unless that is in doubt."""
        if commits.marks_in(listed, number) == {mark}:
            return True
        with suppress(Damaged):  # That is reported when it is needed.
            return commits.mark_of(self.read(number)) == mark
        return True

    def read(self, number: int) -> Entries:
        """From the store. Raises `Damaged`."""
        key = self.folder + commits.name_of_commit(number)
        try:
            entries = commits.decode(number, self.lake.store.read(key))
        except Missing:
            raise Damaged(self.lake.store.url + key, "is missing") from None
        if entries is None:
            raise Damaged(self.lake.store.url + key, "does not have the bytes that were written")
        return entries

    def mark(self, number: int) -> str:
        """That of a commit that is known."""
        with self._lock:
            if number == self.packed and number not in self._read:
                return self.packs[-1].mark
            return commits.mark_of(self._fetch([number])[0])

    def _fetch(self, numbers: Iterable[int]) -> list[Entries]:
        wanted = list(numbers)
        unread = [number for number in wanted if number not in self._read]
        self._read |= each(lambda number: (number, self.read(number)), unread, 1 if self.lake.store.root else 16)
        return [self._read[number] for number in wanted]

    @lazy
    def cache(self) -> LakeCache:
        """The one that belongs to the last sweep. It reads the commits outside the packs."""
        with self._lock:
            if self.packed > self.number:
                self.read(self.packed)  # It has been lost.
            tail = self._fetch(range(self.packed + 1, self.number + 1))
            sweeps = numbers_of([*self.loose, *(name for entries in tail for name in entries)], "swept")
            sweep = max([*sweeps, *(pack.sweep for pack in self.packs)], default=0)
            self.packs = [pack for pack in self.packs if pack.sweep == sweep]
            return LakeCache(self.lake, self.feed_folder, str(sweep or ""), self._cached)

    @lazy
    def memo(self) -> Memo:
        return Memo(self.cache)

    def entries_through(self, number: int) -> Entries:
        """Those of the commits up to this one. For 0, the loose entries."""
        with self._lock:
            if not number and self.number:
                return read_loose_entries(self.lake, self.feed_folder, self.loose)
            later = sum(len(self._read[newer]) for newer in range(number + 1, self.number + 1))
            return dict(islice(self._entries.items(), len(self._entries) - later))

    def entries(self) -> Entries:
        """All that are known. The dict grows with the log."""
        if "_entries" not in vars(self):
            with self._lock:
                return self._entries
        return self._entries

    @lazy
    def _entries(self) -> Entries:
        cache = self.cache
        if not self.number:
            return read_loose_entries(self.lake, self.feed_folder, self.loose)
        for pack in list(self.packs):
            self._read |= (packed := read_pack(cache, pack))
            if not packed:
                self.packs = []
        return {name: entry for entries in self._fetch(range(1, self.number + 1)) for name, entry in entries.items()}

    def commits_with(self, names: set[str]) -> list[int]:
        """The numbers of those that have any of these entries."""
        with self._lock:
            self.entries()
            return sorted(number for number, entries in self._read.items() if not names.isdisjoint(entries))

    def commit(self, choose: Callable[[Entries], Entries]) -> None:
        """`choose` is given the log's entries, and returns those to add. It is asked again after each lost race."""
        with self._lock:
            known = self.entries()
            while fresh := choose(known) if self.number else known | choose(known):
                stop_if_asked()
                self.lake.prepare()
                if not self.number:
                    self.lake.stop_older_view_files(self.feed_folder)
                if self._create(self.number + 1, fresh):
                    return

    def start(self) -> None:
        """Take in the loose entries, if there are any and nobody has."""
        if self.is_loose:
            self.commit(lambda known: {})

    def _create(self, number: int, entries: Entries) -> bool:
        """False if another writer was first. Its commit, and any after it, have then been read."""
        key = self.folder + commits.name_of_commit(number)
        # A write that timed out may have landed, so the commit that is there may be this very one.
        stands = entries if self.lake.store.create(key, commits.encode(number, entries)) else self.read(number)
        if number == 1:
            self._entries.clear()
        self._take(stands)
        if stands == entries:
            with suppress(Full):  # The commit stands. `tidy` writes its copy once there is room.
                self._write_copy(number)
            return True
        self.has_other_writers = True
        for later in self._fetch(range(number + 1, _last_of(self._list(number)) + 1)):
            self._take(later)
        return False

    def _take(self, entries: Entries) -> None:
        self.number += 1
        self._read[self.number] = entries
        self._entries.update(entries)

    def _write_copy(self, number: int) -> None:
        [entries] = self._fetch([number])
        name = commits.name_of_copy(number, entries)
        if number == 1:
            self.lake.store.create(key_of_begun(self.feed_folder), b"")
        self.lake.store.create(self.folder + name, commits.encode(number, entries))
        self.listed.append(name)

    def replace(self, number: int, entries: Entries) -> None:
        """Only an erasure or a repair does this. The copy goes first, so a clean commit shows both are done."""
        for name in (commits.name_of_copy(number, entries), commits.name_of_commit(number)):
            with self.lake.scratch() as scratch:
                (scratch / "commit").write_bytes(commits.encode(number, entries))
                self.lake.store.upload(self.folder + name, scratch / "commit", replace=True)

    def tidy(self, always_pack: bool = False) -> None:
        """Write the copies that a crash left unwritten, and pack the tail if that pays."""
        with self._lock:
            cache, copied = self.cache, {commits.number_in(name) for name in self.listed if name.endswith("copy")}
            first_listed = min(filter(None, map(commits.number_in, self.listed)), default=1)
            for number in range(max(first_listed, self.packed + 1), self.number + 1):
                if number not in copied:
                    self._write_copy(number)
            longest_tail = _WORTH_A_PACK if self.lake.store.root and not always_pack else 0
            if self.number - self.packed > longest_tail and len(self.entries()) > _WORTH_A_PACK:
                self._pack(cache)

    def _pack(self, cache: LakeCache) -> None:
        in_base = self.packs[0].last if self.packs and self.packs[0].first == 1 else 0
        recent = self._fetch(range(in_base + 1, self.number + 1))
        if sum(map(len, recent)) > min(_MOST_OUTSIDE_BASE, len(self._entries) // 2):
            in_base, recent = 0, self._fetch(range(1, self.number + 1))
        write_pack(cache, in_base + 1, recent)
        self.packs = best_packs(cache.listing)


def _last_of(names: list[str]) -> int:
    return max(filter(None, map(commits.number_in, names)), default=0)
