"""Folders and S3 buckets behind one small interface, and the lake on top of it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from appendload.config import Config, Location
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
    "lake_of",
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


def open_lake(location: Location, folder: Path, former_names: Mapping[str, Sequence[str]] | None = None) -> Lake:
    prefix = "".join(f"{part}/" for part in location.path.split("/") if part)
    return Lake(open_store(location, prefix if location.is_s3 else location.path, folder), former_names)


def lake_of(config: Config) -> Lake:
    return open_lake(config.lake, config.folder, {name: feed.formerly for name, feed in config.feeds.items()})
