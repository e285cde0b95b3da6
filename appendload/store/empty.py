"""A store with nothing in it, for trying SQL against views that have their columns and no rows."""

from pathlib import Path

from appendload.store.base import Listing, Missing
from appendload.store.folder import FolderStore


class EmptyStore(FolderStore):
    def __init__(self) -> None:
        super().__init__(Path("/dev/null"))

    def names(self, folder: str, *, after: str = "") -> list[str]:
        return []

    def folders(self) -> list[str]:
        return []

    def list(self, prefix: str = "", *, versions: bool = False, depth: int | None = None) -> Listing:
        return []

    def read(self, key: str) -> bytes:
        raise Missing(key)
