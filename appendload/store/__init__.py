"""Folders and S3 buckets behind one small interface, and the lake on top of it."""

from pathlib import Path

from appendload.config import Location
from appendload.store.base import Archived, Changed, Denied, Missing, Store, StoredObject, Transient
from appendload.store.folder import FolderStore
from appendload.store.lake import Lake
from appendload.store.retrying import Retrying

__all__ = [
    "Archived",
    "Changed",
    "Denied",
    "FolderStore",
    "Lake",
    "Missing",
    "Store",
    "StoredObject",
    "Transient",
    "open_lake",
    "open_store",
]


def open_store(location: Location, path: str, folder: Path) -> Store:
    """The store rooted at `path`: a prefix in the location's bucket, or a path relative to `folder`."""
    if location.is_s3:
        from appendload.store.s3 import S3Store

        store = S3Store(location, path)
        return Retrying(store, attempts=store.attempts)
    return Retrying(FolderStore(folder / Path(path).expanduser()))


def open_lake(location: Location, folder: Path) -> Lake:
    prefix = "".join(f"{part}/" for part in location.path.split("/") if part)
    return Lake(open_store(location, prefix if location.is_s3 else location.path, folder))
