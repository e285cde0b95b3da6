"""A feed's or table's `cache/`: objects worked out from the rest of the lake, which may vanish at any time."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import BinaryIO

from appendload import hashes, times
from appendload.lazy import lazy
from appendload.store import blocks
from appendload.store.base import StoredObject
from appendload.store.lake import HASH_LENGTH, Damaged, Lake, hash_in

GRACE = timedelta(hours=1)


def kind_of(key: str) -> str:
    return key.rpartition("/")[2].partition("-")[0]


class LakeCache:
    """Keys are `FEED/cache/KIND-...-HASH.EXT`.

    After an erasure they go into a new folder. So an object from a builder that raced the erasure is never read, and
    shows by its key that it has to go.
    """

    def __init__(self, lake: Lake, owner: str, erasure: str = "", listed: list[StoredObject] | None = None) -> None:
        """`listed` spares a listing, if the caller has one of all in `cache/`."""
        self.lake, self.erasure = lake, erasure
        self.folder = f"{owner}/cache/" + (f"after-erasure-{erasure}/" if erasure else "")
        if listed is not None:
            self.listing = [stored for stored in listed if stored.key.startswith(self.folder)]

    @lazy
    def listing(self) -> list[StoredObject]:
        return self.lake.store.list(self.folder)

    def newest_first(self, start: str) -> list[str]:
        found = (stored_object for stored_object in self.listing if stored_object.key.startswith(self.folder + start))
        return [
            stored_object.key
            for stored_object in sorted(
                found, key=lambda stored_object: (stored_object.modified, stored_object.key), reverse=True
            )
        ]

    def open(self, key: str) -> BinaryIO | None:
        """None if it is gone or damaged, which costs only time."""
        try:
            file = self.lake.open(key)
        except Damaged:
            return None
        if hashlib.file_digest(file, "sha256").hexdigest()[:HASH_LENGTH] != hash_in(key):  # type: ignore[call-overload]
            file.close()
            return None
        file.seek(0)
        return file

    def _size(self, key: str) -> int:
        return next((stored_object.size for stored_object in self.listing if stored_object.key == key), 0)

    def is_costly_to_fetch(self, key: str) -> bool:
        return self._size(key) >= blocks.LEAST_SIZE and not self.lake.is_cached(key)

    def in_parts(self, key: str) -> blocks.PartlyFetched | None:
        """None if its blocks have no hashes, or this machine has found one of them wrong."""
        stored = [] if self.lake.is_distrusted(key) else self.newest_first(f"blocks-{hash_in(key)}-")
        found = next(filter(None, map(self.read, stored)), None)
        return blocks.PartlyFetched(self.lake, key, self._size(key), found) if found else None

    def read(self, key: str) -> bytes | None:
        if file := self.open(key):
            with file:
                return file.read()
        return None

    def put(self, stem: str, extension: str, source: Path) -> str:
        """It replaces an object of the same name, which may be damaged, or old enough to be swept."""
        key = f"{self.folder}{stem}-{hashes.of_file(source)[:HASH_LENGTH]}{extension}"
        self.lake.prepare()
        self.lake.store.upload(key, source, replace=True)
        if extension == ".parquet" and not self.lake.store.root and source.stat().st_size >= blocks.LEAST_SIZE:
            (listed := source.with_name(f"{source.name}.blocks")).write_bytes(blocks.hashes_of(source))
            self.put(f"blocks-{hash_in(key)}", ".bin", listed)
        self.note_stored(key, source.stat().st_size)
        return key

    def note_stored(self, key: str, size: int) -> None:
        """Bring the listing up to date without a request."""
        others = [stored for stored in self.listing if stored.key != key]
        self.listing = [*others, StoredObject(key, size, max([times.now(), *(stored.modified for stored in others)]))]

    def sweep(self, in_use: Iterable[str]) -> int:
        """Remove what a newer object of its kind replaced more than `GRACE` ago. Returns how many."""
        past_grace = defaultdict(list)
        for stored_object in sorted(self.listing, key=lambda stored_object: stored_object.modified):
            if stored_object.modified <= times.now() - GRACE:
                past_grace[kind_of(stored_object.key)].append(stored_object.key)
        of_blocks = past_grace.pop("blocks", [])
        replaced = {key for keys in past_grace.values() for key in keys[:-1]}.difference(in_use)
        staying = {hash_in(stored_object.key) for stored_object in self.listing if stored_object.key not in replaced}
        replaced.update(key for key in of_blocks if key.rsplit("-", 2)[1] not in staying)
        for key in sorted(replaced):
            self.lake.store.delete(key)
        self.listing = [stored for stored in self.listing if stored.key not in replaced]
        return len(replaced)
