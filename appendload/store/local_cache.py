"""A bounded local cache of lake objects. They are named for their content, so a hit is always right."""

import os
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from appendload.errors import UsageError
from appendload.scratch import remove_abandoned
from appendload.store.folder import disk_errors

ABANDONED_SECONDS = 24 * 3600


class LocalCache:
    def __init__(self) -> None:
        home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        self.folder = Path(os.environ.get("APPENDLOAD_CACHE_DIR") or Path(home) / "appendload")
        try:
            self._limit = int(os.environ.get("APPENDLOAD_CACHE_MB", 5000)) * 1_000_000
        except ValueError:
            raise UsageError("APPENDLOAD_CACHE_MB must be a whole number of megabytes.") from None
        self._room = -1  # Unknown until the first write.
        self._lock = threading.Lock()

    def open(self, name: str, fetch: Callable[[Path], None]) -> BinaryIO:
        """The cached file, fetched first if need be. Being open, it survives eviction."""
        path = self.folder / name
        with disk_errors(f"{self.folder} (the local cache; APPENDLOAD_CACHE_DIR moves it)"):
            with suppress(FileNotFoundError):
                os.utime(path)
                return path.open("rb")
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            partial = self.folder / f"{uuid.uuid4().hex}.part"
            try:
                fetch(partial)
                file = partial.open("rb")
                os.fsync(file.fileno())
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
            with self._lock:
                self._room -= os.fstat(file.fileno()).st_size
                if self._room < 0:
                    self._evict()
            return file

    def empty_once(self, lake: str, erasure: str) -> None:
        """Remove every cached object, unless that was done for this erasure. Names do not show their lakes."""
        done = self.folder / f"{lake}-{erasure}.emptied"
        if done.exists():
            return
        with disk_errors(f"{self.folder} (the local cache; APPENDLOAD_CACHE_DIR moves it)"):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for path in self.folder.iterdir():
                is_object = len(path.stem) == 32 and path.suffix == ".object"
                if is_object or (path.name.startswith(f"{lake}-") and path.suffix == ".emptied"):
                    path.unlink(missing_ok=True)
            remove_abandoned(self.folder.glob(f"{'?' * 32}.part"))
            done.touch()

    def _evict(self) -> None:
        """Remove the least recently used files until a tenth of the limit is free."""
        files = []
        for path in self.folder.iterdir():
            with suppress(FileNotFoundError):
                stat = path.stat()
                ours = len(path.stem) == 32 and path.suffix in (".object", ".part")
                if ours and (path.suffix != ".part" or time.time() - stat.st_mtime > ABANDONED_SECONDS):
                    files.append((stat.st_mtime, stat.st_size, path))
        self._room = self._limit - sum(size for _, size, _ in files)
        for _, size, path in sorted(files):
            if self._room >= self._limit // 10:
                break
            path.unlink(missing_ok=True)
            self._room += size
