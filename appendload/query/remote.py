"""Lets DuckDB read an S3 lake with no extension: objects are fetched into the local cache when first read."""

import os
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from itertools import pairwise
from typing import Any, BinaryIO

import fsspec

from appendload.errors import AppendloadError
from appendload.rule.engine import exact_path
from appendload.store import Lake
from appendload.store.blocks import PartlyFetched
from appendload.store.lake import Damaged

_AHEAD = 16


class _Handle:
    """DuckDB's threads seek and then read on one handle with no lock, so each has a position of its own."""

    def __init__(
        self, size: int, read_at: Callable[[int, int], bytes], close: Callable[[], None] | None = None
    ) -> None:
        self.size, self._read_at, self._close = size, read_at, close
        self._positions: dict[int, int] = {}

    @classmethod
    def of(cls, file: BinaryIO) -> "_Handle":
        return cls(os.fstat(file.fileno()).st_size, lambda at, size: os.pread(file.fileno(), size, at), file.close)

    def seek(self, position: int) -> None:
        self._positions[threading.get_ident()] = position

    def tell(self) -> int:
        return self._positions.get(threading.get_ident(), 0)

    def read(self, size: int) -> bytes:
        content = self._read_at(self.tell(), size)
        self.seek(self.tell() + len(content))
        return content

    def close(self) -> None:
        if self._close:
            self._close()

    __del__ = close  # DuckDB lets go of a file without closing it.


class RemoteFiles(fsspec.AbstractFileSystem):  # type: ignore[misc]
    protocol = "lake"
    cachable = False

    def __init__(self, lake: Lake, on_error: Callable[[AppendloadError], None]) -> None:
        super().__init__()
        self._lake, self._on_error = lake, on_error
        self._in_parts: dict[str, PartlyFetched] = {}
        self._whole: dict[str, _Handle] = {}
        self._next: dict[str, str] = {}
        self._key_locks: dict[str, threading.Lock] = {}  # One for each object asked for, so that it is fetched once.
        self._pool, self._lock = ThreadPoolExecutor(8), threading.Lock()

    def stop(self) -> None:
        """End the threads that fetch ahead."""
        self._pool.shutdown(cancel_futures=True)
        self._whole.clear()

    def expect(self, keys: list[str]) -> None:
        """These are scanned in this order, so reading one is the moment to fetch the next few."""
        self._next.update(pairwise(keys))

    def read_in_parts(self, key: str, partly: PartlyFetched) -> None:
        self._in_parts[key], self._key_locks[key] = partly, threading.Lock()

    def _read_part(self, key: str, start: int, length: int) -> bytes:
        partly = self._in_parts[key]
        try:
            if not partly.is_much_read:
                return partly.read(start, length)
            with self._key_locks[key]:
                if key not in self._whole:
                    self._whole[key] = _Handle.of(self._lake.open(key))
        except AppendloadError as error:
            self._on_error(partly.lost() if isinstance(error, Damaged) else error)
            raise
        self._whole[key].seek(start)
        return self._whole[key].read(length)

    def _fetched(self, key: str) -> BinaryIO:
        with self._key_locks[key]:
            return self._lake.open(key)

    def _fetch_ahead(self, key: str) -> None:
        """A failure here is dropped: it comes again when the object is read."""
        with self._lock:
            self._key_locks.setdefault(key, threading.Lock())
            for _ in range(_AHEAD):
                if not (key := self._next.get(key, "")):
                    break
                if key not in self._key_locks:
                    self._key_locks[key] = threading.Lock()
                    self._pool.submit(lambda later: self._fetched(later).close(), key)

    def _key_of(self, path: str) -> str:
        return str(self._strip_protocol(path))

    def open(self, path: str, mode: str = "rb", *args: Any, **options: Any) -> _Handle:
        key = self._key_of(path)
        if key in self._in_parts:
            return _Handle(self._in_parts[key].size, partial(self._read_part, key))
        self._fetch_ahead(key)
        try:
            return _Handle.of(self._fetched(key))
        except AppendloadError as error:
            self._on_error(error)
            raise

    def size(self, path: str) -> int:
        return self.open(path).size

    def info(self, path: str, **options: Any) -> dict[str, Any]:
        return {"name": path, "type": "file", "size": self.size(path)}

    def glob(self, path: str, *args: Any, **options: Any) -> list[str]:
        return [self._strip_protocol(path)]

    def exists(self, path: str, **options: Any) -> bool:
        return True  # The ledger names it. If it is missing all the same, reading it says so.

    isfile = exists

    def isdir(self, path: str) -> bool:
        return False

    def modified(self, path: str) -> datetime:
        return datetime(2000, 1, 1, tzinfo=UTC)  # Objects never change.


class FilesByAddress(RemoteFiles):
    """Stands in for DuckDB's S3 extension while a view file is written.

    `samples` has an object for each glob, which is enough to tell its columns.
    """

    protocol = "s3"

    def __init__(
        self,
        lake: Lake,
        on_error: Callable[[AppendloadError], None] = lambda error: None,
        samples: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(lake, on_error)
        self._samples = samples or {}

    def _key_of(self, path: str) -> str:
        url = self._lake.store.url
        return str(self.unstrip_protocol(path)).removeprefix(exact_path(url)).removeprefix(url)

    def glob(self, path: str, *args: Any, **options: Any) -> list[str]:
        key = self._samples.get(self.unstrip_protocol(path)) or self._key_of(path)
        return [] if "*" in key else [self._strip_protocol(self._lake.store.url + key)]
