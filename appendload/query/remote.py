"""Lets DuckDB read an S3 lake with no extension: objects are fetched into the local cache when first read."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any, BinaryIO

import fsspec

from appendload.errors import AppendloadError
from appendload.store import Lake

_AHEAD = 16


class _Handle:
    """DuckDB's threads seek and then read on one handle with no lock, so each has a position of its own."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self.size = file, os.fstat(file.fileno()).st_size
        self._positions: dict[int, int] = {}

    def seek(self, position: int) -> None:
        self._positions[threading.get_ident()] = position

    def tell(self) -> int:
        return self._positions.get(threading.get_ident(), 0)

    def read(self, size: int) -> bytes:
        content = os.pread(self._file.fileno(), size, self.tell())
        self.seek(self.tell() + len(content))
        return content

    def close(self) -> None:
        self._file.close()

    __del__ = close  # DuckDB lets go of a file without closing it.


class RemoteFiles(fsspec.AbstractFileSystem):  # type: ignore[misc]
    protocol = "lake"
    cachable = False

    def __init__(self, lake: Lake, on_error: Callable[[AppendloadError], None]) -> None:
        super().__init__()
        self._lake, self._on_error = lake, on_error
        self._next: dict[str, str] = {}
        self._key_locks: dict[str, threading.Lock] = {}  # One for each object asked for, so that it is fetched once.
        self._pool, self._lock = ThreadPoolExecutor(8), threading.Lock()

    def stop(self) -> None:
        """End the threads that fetch ahead."""
        self._pool.shutdown(cancel_futures=True)

    def expect(self, keys: list[str]) -> None:
        """These are scanned in this order, so reading one is the moment to fetch the next few."""
        self._next.update(pairwise(keys))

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

    def open(self, path: str, mode: str = "rb", *args: Any, **options: Any) -> _Handle:
        key = self._strip_protocol(path)
        self._fetch_ahead(key)
        try:
            return _Handle(self._fetched(key))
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


class SampleFiles(RemoteFiles):
    """Stands in for DuckDB's S3 extension while a view file is written, when only the columns matter."""

    protocol = "s3"

    def __init__(self, lake: Lake, samples: dict[str, str]) -> None:
        super().__init__(lake, lambda error: None)
        self._samples = samples

    def glob(self, path: str, *args: Any, **options: Any) -> list[str]:
        sample = self._samples.get(self.unstrip_protocol(path))
        return [sample] if sample else []
