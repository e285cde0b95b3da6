"""A folder on a file server, read through a pool of connections."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from appendload.errors import StoreError
from appendload.sources.download import Download
from appendload.sources.server.pool import FolderItem, Pool
from appendload.store.base import Changed, Listing, Missing, StoredObject
from appendload.store.retrying import retried

_DEEPEST = 40


class ServerFolder:
    """`root` is the folder's path on the server. It is "" or ends with `/`."""

    def __init__(self, pool: Pool, url: str, root: str) -> None:
        self._pool, self.url, self._root = pool, url, root

    def peek(self) -> list[str]:
        return sorted(listed.key for listed in islice(self._walk("", "", 2, frozenset()), 100))

    def list(self, prefix: str = "", *, versions: bool = False, depth: int | None = None) -> Listing:
        found = self._walk(prefix[: prefix.rfind("/") + 1], prefix, depth, frozenset())
        return sorted(found, key=lambda listed: listed.key)

    def _items(self, folder: str) -> tuple[FolderItem, ...]:
        try:
            with self._pool.connection() as connection:
                return tuple(connection.items(self._root + folder))
        except Missing:
            return ()

    def _walk(self, folder: str, prefix: str, depth: int | None, parents: frozenset[str]) -> Iterator[StoredObject]:
        if folder.count("/") > _DEEPEST:
            raise StoreError(f"{self.url} has folders that link to each other. Use * in place of ** in source.")
        items = retried(lambda: self._items(folder))
        own = {child.identity for child in items if child.name == "."} - {""}
        if own & parents:  # A link to a folder above.
            return
        for child in items:
            key = folder + child.name
            if child.name in ("", ".", "..") or "/" in child.name or not key.startswith(prefix):
                continue
            if not child.is_folder:
                yield self._listed(key, child)
            elif child.name[0] != "." and (not depth or key.count("/") + 1 < depth):
                yield from self._walk(key + "/", prefix, depth, parents | own)

    def _listed(self, key: str, child: FolderItem) -> StoredObject:
        if not child.modified:
            raise StoreError(f"{self.url}: the server gives no modified times, so a changed file could not be told.")
        return StoredObject(key, child.size, child.modified)

    def download(self, what: str | StoredObject, target: Path) -> str:
        return retried(lambda: self._download(what, target))

    def _download(self, what: str | StoredObject, target: Path) -> str:
        key = what if isinstance(what, str) else what.key
        with self._pool.connection() as connection, Download(target) as copy:
            connection.read(self._root + key, copy.write)
            after = self._listed(key, connection.describe(self._root + key))
            if isinstance(what, StoredObject) and after != what:
                raise Changed(f"{self.url}{key} changed while it was copied.")
            copy.check_size(after.size, self.url + key)
        return copy.sha256
