"""Reads a part of a large cache on an S3 lake. Each block has a stored hash, so damage is still noticed."""

import hashlib
import threading
from pathlib import Path

from appendload.errors import StoreError
from appendload.store.base import Missing
from appendload.store.lake import Lake

BLOCK = 32 << 10
LEAST_SIZE = 1 << 20  # A smaller object is fetched whole.
_HASH = 8
_MOST_HELD = 64 << 20


def _hash(block: bytes) -> bytes:
    return hashlib.sha256(block).digest()[:_HASH]


def hashes_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return b"".join(map(_hash, iter(lambda: file.read(BLOCK), b"")))


class PartlyFetched:
    """The blocks of one object that have been read so far."""

    def __init__(self, lake: Lake, key: str, size: int, hashes: bytes) -> None:
        self._lake, self._key, self.size, self._hashes = lake, key, size, hashes
        self._blocks: dict[int, bytes] = {}
        self._lock = threading.Lock()

    @property
    def is_much_read(self) -> bool:
        """From then on it is quicker to fetch the whole object, and the local cache can keep that."""
        return len(self._blocks) * BLOCK > min(self.size // 8, _MOST_HELD)

    def read(self, start: int, length: int) -> bytes:
        wanted = range(start // BLOCK, (min(start + length, self.size) + BLOCK - 1) // BLOCK)
        with self._lock:
            if lacking := [number for number in wanted if number not in self._blocks]:
                self._fetch(lacking[0], lacking[-1])
        return b"".join(self._blocks[number] for number in wanted)[start % BLOCK :][:length]

    def _fetch(self, first: int, last: int) -> None:
        try:
            content = self._lake.store.read_part(self._key, first * BLOCK, (last + 1 - first) * BLOCK)
        except Missing:
            raise self.lost() from None
        for number in range(first, last + 1):
            block = content[(number - first) * BLOCK :][:BLOCK]
            if _hash(block) != self._hashes[number * _HASH :][:_HASH]:
                raise self.lost()
            self._blocks[number] = block

    def lost(self) -> StoreError:
        self._lake.distrust(self._key)
        return StoreError(
            f"The cache {self._lake.store.url}{self._key} was removed or damaged while it was being read. "
            "Nothing is lost. Run again, and it will be passed over."
        )
