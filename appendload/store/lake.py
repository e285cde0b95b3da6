"""The lake: a store with a format version, whose data objects are named for their content."""

import json
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from appendload import hashes
from appendload.errors import DataError, StoreError, UsageError
from appendload.lazy import lazy
from appendload.scratch import clear_after_dead_processes, remove_abandoned, scratch_folder
from appendload.store.base import Missing, Store
from appendload.store.config_log import ConfigLog, ConfigRecord, RecordedFeed
from appendload.store.folder import SCRATCH, disk_errors
from appendload.store.local_cache import ABANDONED_SECONDS, LocalCache

FORMAT = 3
"""The one that this release writes. It reads the older ones too."""
MARKER = "appendload.json"
VIEW_FILE, VIEW_FILE_NOTES = "views.duckdb", "views-asked/cache/"  # A loader may delete only caches.
STOP_SIGN = "format.3.json"
"""It lies in each ledger and is not JSON. View files that read loose entries meet it, and fail with its text."""
HASH_LENGTH = 16
RAW = "raw"  # The name of a supplier's file in a scratch folder.
_DISTRUSTED = " distrusted"


class Damaged(DataError):
    """An object that the ledger names is missing, or is not what was written."""

    def __init__(self, url: str, fault: str) -> None:
        super().__init__(f"{url} {fault}. Run `appendload verify --deep --repair`.")
        self.url, self.fault = url, fault


def marker(last_erasure: str = "") -> bytes:
    return json.dumps({"format": FORMAT} | ({"last_erasure": last_erasure} if last_erasure else {})).encode()


def hash_in(key: str) -> str:
    """The start of the object's SHA-256, which is the last part of its name before the extension."""
    return key.rpartition("/")[2].partition(".")[0][-HASH_LENGTH:]


def _drop_from_page_cache(path: Path) -> None:
    """A raw copy is rarely read again, and the memory that it frees makes the next one quicker to write."""
    with suppress(OSError, AttributeError), path.open("rb") as file:  # Only Linux has the call.
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


class Lake:
    """`former_names` has each feed's `formerly`, so that a rename works before it is recorded."""

    def __init__(self, store: Store, former_names: Mapping[str, Sequence[str]] | None = None) -> None:
        self.store, self.configs = store, ConfigLog(store)
        self._former_names = former_names or {}
        self._checked = self._writable = False
        self._format = FORMAT
        self.last_erasure = ""
        """A random name that changes with each erasure. Caches that were made under another may hold erased rows."""

    @lazy
    def recorded(self) -> ConfigRecord | None:
        """The config that was in force when the store was last asked."""
        self.check_format()
        return self.configs.latest()

    def read_config_again(self) -> None:
        self.check_format()
        self.recorded = self.configs.latest()

    def record_config(self, record: ConfigRecord) -> bool:
        """False if its number was taken."""
        self.prepare()
        if was_free := self.configs.append(record):
            self.recorded = record
        return was_free

    @property
    def id(self) -> str | None:
        """None until its config is first recorded, which every command that writes does before anything else."""
        return self.recorded.lake if self.recorded else None

    def _recorded_feed(self, feed_name: str) -> RecordedFeed | None:
        names = (feed_name, *self._former_names.get(feed_name, ()))
        record = self.recorded
        found = [record.feeds[today] for today in map(record.name_today, names) if today] if record else []
        return min(found, key=lambda feed: bool(feed.dropped), default=None)

    def feed_id(self, feed_name: str) -> str | None:
        """It stays the same when the feed is renamed. None until the feed's settings are first recorded."""
        feed = self._recorded_feed(feed_name)
        return feed.id if feed else None

    def folder_of(self, feed_name: str) -> str:
        """Where a feed's objects are: under the name that it had first."""
        if feed := self._recorded_feed(feed_name):
            return feed.folder
        return next(filter(self.has_ledger, self._former_names.get(feed_name, ())), feed_name)

    def folders_of(self, feed_name: str) -> list[str]:
        """One for each name that the feed has had. The others than `folder_of` have only its `VIEW_FILE`."""
        feed = self._recorded_feed(feed_name)
        return sorted({feed_name, self.folder_of(feed_name), *(feed.former_names if feed else ())})

    def remove_view_files(self, feed_name: str) -> None:
        for folder in self.folders_of(feed_name):
            self.store.delete(f"{folder}/{VIEW_FILE}")

    def has_ledger(self, folder: str) -> bool:
        return any(name != STOP_SIGN for name in self.store.names(f"{folder}/ledger/"))

    def stop_older_view_files(self, folder: str) -> None:
        self.prepare()
        self.store.create(f"{folder}/ledger/{STOP_SIGN}", b"Write this view file again.\n")

    def check_format(self) -> None:
        """Refuse a lake from a newer release. One that does not exist yet is empty."""
        if not self._checked:
            self._read_marker()

    def _read_marker(self) -> bool:
        try:
            found = json.loads(self.store.read(MARKER))
            version, last_erasure = int(found["format"]), str(found.get("last_erasure", ""))
        except Missing:
            return False
        except (ValueError, KeyError, TypeError):
            raise DataError(f'{self.store.url}{MARKER} is damaged. It should hold {{"format": {FORMAT}}}.') from None
        if version > FORMAT:
            raise UsageError(
                f"The lake at {self.store.url} has format {version}, and this release reads up to {FORMAT}. "
                "Upgrade appendload."
            )
        self._checked, self._format = True, version
        self._note_erasure(last_erasure)
        return True

    def look_again(self) -> None:
        """For a process that lives long enough for another to erase something."""
        if self._checked:
            self._read_marker()

    def has_gone(self) -> bool:
        """Whether this process has seen the lake, and it is not there now."""
        was_there = self._checked
        return not self._read_marker() and was_there

    def start_again(self) -> None:
        """Forget the lake that has gone, so that the next write makes a new one."""
        self._checked = self._writable = False
        self.configs, self.recorded, self._format = ConfigLog(self.store), None, FORMAT

    def _note_erasure(self, name: str) -> None:
        if name != self.last_erasure and self.store.root is None:
            self._local_cache.empty_once(hashes.of_value(self.store.url), name)
        self.last_erasure = name

    def announce_erasure(self) -> None:
        """Makes every machine drop its cached objects, and pass over the tables that were built before."""
        self._write_marker(name := uuid.uuid4().hex[:16])
        self._note_erasure(name)

    def _write_marker(self, last_erasure: str) -> None:
        with self.scratch() as scratch:
            (scratch / MARKER).write_bytes(marker(last_erasure))
            self.store.upload(MARKER, scratch / MARKER, replace=True)
        self._checked, self._format = True, FORMAT

    def exists(self) -> bool:
        self.check_format()
        return self._checked

    def prepare(self) -> None:
        """Before any write: create the lake if need be, and prove that a second create of one key is refused."""
        if self._writable:
            return
        self.check_format()
        if not self._checked:
            self.store.create(MARKER, marker())
            self.check_format()
        if self.store.create(MARKER, marker()):
            raise StoreError(
                f"{self.store.url} ignores conditional writes (If-None-Match), so racing loaders could overwrite "
                "each other. Nothing was written to the ledger. Use a store, or a version of it, that has them."
            )
        self._writable = True

    def raise_format(self) -> None:
        """From now on, releases that would misread the lake refuse it."""
        if self._format < FORMAT and self._read_marker() and self._format < FORMAT:
            self._write_marker(self.last_erasure)

    @contextmanager
    def scratch(self, *, beside_lake: bool = True) -> Iterator[Path]:
        """A temporary folder; by default on a local lake's own disk, so that storing a file copies nothing."""
        parent = self.store.root / SCRATCH if self.store.root and beside_lake else Path(tempfile.gettempdir())
        with disk_errors(parent), scratch_folder(parent) as folder:
            try:
                yield folder
            finally:
                _drop_from_page_cache(folder / RAW)

    def put(self, stem: str, extension: str, source: Path, sha256: str | None = None) -> str:
        """Store a file under a key that ends with its hash, and return the key."""
        key = f"{stem}-{(sha256 or hashes.of_file(source))[:HASH_LENGTH]}{extension}"
        self.store.upload(key, source)
        return key

    def fetch(self, key: str, folder: Path) -> Path:
        """The object as a local file whose hash has been checked. It must only be read."""
        if self.store.root is None:
            target = folder / hashes.of_value(key)
            self._download(key, target)
            return target
        with self._named_if_missing(key), disk_errors(self.store.root / key):
            self._check(key, hashes.of_file(self.store.root / key))
        return self.store.root / key

    def open(self, key: str) -> BinaryIO:
        """The object, through the local cache if the lake is remote."""
        if self.store.root is None:
            return self._local_cache.open(self._cached_name(key), lambda target: self._download(key, target))
        with self._named_if_missing(key), disk_errors(self.store.root / key):
            return (self.store.root / key).open("rb")

    def is_cached(self, key: str) -> bool:
        return (self._local_cache.folder / self._cached_name(key)).exists()

    def distrust(self, key: str) -> None:
        """From now on, this machine reads no part of the object unless the whole is right."""
        self._local_cache.open(self._cached_name(key + _DISTRUSTED), lambda target: target.touch()).close()

    def is_distrusted(self, key: str) -> bool:
        return self.is_cached(key + _DISTRUSTED)

    def check_cached(self, key: str) -> None:
        """Drop the local cache's copy if it is damaged."""
        with suppress(OSError):
            if hashes.of_file(path := self._local_cache.folder / self._cached_name(key))[:HASH_LENGTH] != hash_in(key):
                path.unlink()

    def sweep_scratch(self) -> None:
        """Remove what killed processes left in a folder lake."""
        for path in (self.store.root / SCRATCH).glob("*") if self.store.root else ():
            with suppress(OSError):
                if time.time() - path.stat().st_ctime > ABANDONED_SECONDS:
                    (shutil.rmtree if path.is_dir() else os.unlink)(path)

    def remove_abandoned_scratch(self) -> None:
        """The same without waiting a day, and in this machine's temporary folder too."""
        remove_abandoned((self.store.root / SCRATCH).glob("*") if self.store.root else ())
        clear_after_dead_processes()

    def _cached_name(self, key: str) -> str:
        return hashes.of_value([self.store.url, key], 32) + ".object"

    @cached_property
    def _local_cache(self) -> LocalCache:
        return LocalCache()

    def _download(self, key: str, target: Path) -> None:
        with self._named_if_missing(key):
            self._check(key, self.store.download(key, target))

    def _check(self, key: str, sha256: str) -> None:
        if sha256[:HASH_LENGTH] != hash_in(key):
            raise Damaged(self.store.url + key, "does not have the bytes that were written")

    @contextmanager
    def _named_if_missing(self, key: str) -> Iterator[None]:
        try:
            yield
        except Missing:
            raise Damaged(self.store.url + key, "is missing") from None
