"""The interface of a store. Keys are relative to its root and use `/`."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Protocol

from appendload.errors import StoreError

BLOCK = 1 << 20


class Transient(StoreError):
    """A fault that may pass by itself. A write that raised it may or may not have happened."""


class Throttled(Transient):
    """The server asks for fewer requests. `seconds` is how long it says to wait, if it does."""

    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(message)
        self.seconds = seconds


class Unreachable(StoreError):
    """A transient fault that outlasted every retry."""


class Denied(StoreError):
    """The identity in use lacks a permission."""


class Full(StoreError):
    """There is no room to write."""


class Missing(StoreError):
    """There is no such object."""


class Archived(StoreError):
    """The object cannot be read until someone restores it."""

    def __init__(self, message: str, command: str = "") -> None:
        super().__init__(message)
        self.command = command


class Changed(StoreError):
    """The object is no longer the version that was listed."""


@dataclass(frozen=True, slots=True)
class StoredObject:
    key: str
    size: int
    modified: datetime
    etag: str = ""
    version: str | None = None
    latest: bool = True
    ended: datetime | None = None
    """For a version that is not the latest: when it was overwritten or deleted."""


class Store(Protocol):
    url: str
    """The root, for messages. It ends with `/` and holds no credentials."""
    root: Path | None
    """The root as a local path, if the store is a folder."""

    def names(self, folder: str, *, after: str = "") -> list[str]:
        """The names of the objects directly in a folder (given with its final `/`) that sort `after` this, sorted."""

    def folders(self) -> list[str]:
        """The names of the folders directly in the root, sorted."""

    def peek(self) -> list[str]:
        """A few keys, at little cost however many there are."""

    def list(self, prefix: str = "", *, versions: bool = False, depth: int | None = None) -> "Listing":
        """Objects whose keys start with `prefix`, by key and then oldest version first.

        `versions` asks for overwritten ones too, where the store keeps them and permits it.
        `depth` says that keys with more than that many parts are not needed.
        """

    def is_versioned(self, key: str) -> bool:
        """Whether the store keeps this object's old versions. It needs no right to list them."""

    def read(self, key: str) -> bytes: ...

    def read_part(self, key: str, start: int, length: int) -> bytes:
        """Shorter, if the object ends sooner."""

    def download(self, what: str | StoredObject, target: Path) -> str:
        """Copy an object, or exactly the listed version, to a local file. Returns its SHA-256."""

    def create(self, key: str, content: bytes) -> bool:
        """Write durably and atomically, only if the key is absent. Returns whether it was."""

    def upload(self, key: str, source: Path, *, replace: bool = False) -> None:
        """As `create`, from a file that will not be written again. The key must be named for the content."""

    def delete(self, key: str, version: str | None = None) -> None:
        """A versioned bucket keeps the bytes, unless `version` names them."""


Listing = list[StoredObject]
