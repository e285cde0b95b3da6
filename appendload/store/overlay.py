"""A lake to try things on: it reads a real lake, and writes only to a scratch folder."""

from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from appendload.errors import StoreError
from appendload.store.base import Listing, Missing, Store, StoredObject
from appendload.store.folder import FolderStore
from appendload.store.lake import Lake


class OverlayStore:
    """Has the objects of both stores, and writes only to `scratch`. Where both have a key, that of `scratch` counts."""

    def __init__(self, real: Store, scratch: Path) -> None:
        self._real, self._folder, self.scratch = real, scratch, FolderStore(scratch)
        self.url = real.url
        self.root: Path | None = None  # No one folder has all of its objects.

    def has_written(self, key: str) -> bool:
        return (self._folder / key).is_file()

    def _holder(self, key: str) -> Store:
        return self.scratch if self.has_written(key) else self._real

    def names(self, folder: str, *, after: str = "") -> list[str]:
        return sorted({*self._real.names(folder, after=after), *self.scratch.names(folder, after=after)})

    def folders(self) -> list[str]:
        return sorted({*self._real.folders(), *self.scratch.folders()})

    def peek(self) -> list[str]:
        return sorted({*self._real.peek(), *self.scratch.peek()})

    def list(self, prefix: str = "", *, versions: bool = False, depth: int | None = None) -> Listing:
        written = self.scratch.list(prefix, depth=depth)
        hidden = {stored.key for stored in written}
        real = [
            stored for stored in self._real.list(prefix, versions=versions, depth=depth) if stored.key not in hidden
        ]
        return sorted(real + written, key=lambda stored: stored.key)

    def is_versioned(self, key: str) -> bool:
        return self._holder(key).is_versioned(key)

    def read(self, key: str) -> bytes:
        return self._holder(key).read(key)

    def read_part(self, key: str, start: int, length: int) -> bytes:
        return self._holder(key).read_part(key, start, length)

    def download(self, what: str | StoredObject, target: Path) -> str:
        return self._holder(what if isinstance(what, str) else what.key).download(what, target)

    def create(self, key: str, content: bytes) -> bool:
        with suppress(Missing):
            self.read(key)
            return False
        return self.scratch.create(key, content)

    def upload(self, key: str, source: Path, *, replace: bool = False) -> None:
        self.scratch.upload(key, source, replace=replace)

    def delete(self, key: str, version: str | None = None) -> None:
        raise StoreError(f"{self.url}{key} cannot be removed in a trial.")


class OverlayLake(Lake):
    """Each object is read where it lies. So a folder lake is not copied, and no trial object enters the local cache."""

    def __init__(self, real: Lake, scratch: Path) -> None:
        self._overlay = OverlayStore(real.store, scratch)
        self._real, self._written = real, Lake(self._overlay.scratch)
        super().__init__(self._overlay)

    def _holder(self, key: str) -> Lake:
        return self._written if self._overlay.has_written(key) else self._real

    def folder_of(self, feed_name: str) -> str:
        return self._real.folder_of(feed_name)

    def fetch(self, key: str, folder: Path) -> Path:
        return self._holder(key).fetch(key, folder)

    def open(self, key: str) -> BinaryIO:
        return self._holder(key).open(key)
