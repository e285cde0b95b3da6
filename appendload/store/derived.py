"""A feed's `cache/`: objects worked out from the rest of the lake, which may vanish at any time."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import BinaryIO

from appendload import hashes, times
from appendload.lazy import lazy
from appendload.store.base import Listed
from appendload.store.lake import HASH_LENGTH, Damaged, Lake, hash_in

GRACE = timedelta(hours=1)


def kind_of(key: str) -> str:
    return key.rpartition("/")[2].partition("-")[0]


class Derived:
    """Keys are `FEED/cache/KIND-...-HASH.EXT`."""

    def __init__(self, lake: Lake, feed_name: str) -> None:
        self.lake, self.folder = lake, f"{feed_name}/cache/"

    @lazy
    def listing(self) -> list[Listed]:
        return self.lake.store.list(self.folder)

    def newest_first(self, start: str) -> list[str]:
        found = (item for item in self.listing if item.key.startswith(self.folder + start))
        return [item.key for item in sorted(found, key=lambda item: (item.modified, item.key), reverse=True)]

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
        self.__dict__.pop("listing", None)
        return key

    def sweep(self, in_use: Iterable[str]) -> int:
        """Remove what a newer object of its kind replaced more than `GRACE` ago. Returns how many."""
        settled = defaultdict(list)
        for item in self.listing:
            if item.modified <= times.now() - GRACE:
                settled[kind_of(item.key)].append(item)
        old = {item.key for items in settled.values() for item in sorted(items, key=lambda one: one.modified)[:-1]}
        for key in sorted(old := old.difference(in_use)):
            self.lake.store.delete(key)
        return len(old)
