"""A folder on a file server, read through a pool of connections."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from appendload import hashes
from appendload.errors import StoreError
from appendload.sources.download import Download
from appendload.sources.server.kept import KeptFiles
from appendload.sources.server.pool import FolderItem, Pool
from appendload.store.base import Changed, Denied, Listing, Missing, StoredObject, Transient
from appendload.store.folder import disk_errors
from appendload.store.retrying import retried
from appendload.text import printable

_DEEPEST = 40


class ServerFolder:
    """`root` is the folder's path on the server. It is "" or ends with `/`.

    Args:
        is_wanted: Whether a key could be a file of the source; or, if it ends with `/`, a folder that has one.
    """

    def __init__(
        self,
        pool: Pool,
        url: str,
        root: str,
        kept: KeptFiles,
        is_wanted: Callable[[str], bool],
        warn: Callable[[str], None],
    ) -> None:
        self._pool, self.url, self._root = pool, url, root
        self.is_missing = False
        """Whether a listing has found that the folder itself is not there."""
        self._kept, self._is_wanted, self._warn = kept, is_wanted, warn

    def peek(self) -> list[str]:
        return sorted(listed.key for listed in islice(self._walk("", "", 2, frozenset()), 100))

    def list(self, prefix: str = "", *, versions: bool = False, depth: int | None = None) -> Listing:
        found = self._walk(prefix[: prefix.rfind("/") + 1], prefix, depth, frozenset())
        kept = (
            replace(listed, key=listed.key.removeprefix(self._root))
            for listed in self._kept.list()
            if listed.key.startswith(self._root + prefix)
        )
        every = sorted({*found, *kept}, key=lambda listed: (listed.key, listed.modified))
        newest = {listed.key: listed for listed in every}
        return [replace(listed, latest=listed is newest[listed.key]) for listed in every]

    def _on_server(self, listed: StoredObject) -> StoredObject:
        return StoredObject(self._root + listed.key, listed.size, listed.modified)

    @property
    def has_kept_files(self) -> bool:
        return bool(self._kept.list())

    def is_kept(self, listed: StoredObject) -> bool:
        return bool(self._kept.path_of(self._on_server(listed)))

    def forget_kept(self, listed: StoredObject) -> None:
        self._kept.forget(self._on_server(listed))

    def _items(self, folder: str) -> tuple[FolderItem, ...]:
        try:
            with self._pool.connection() as connection:
                return tuple(connection.items(self._root + folder))
        except Missing:
            self.is_missing |= not folder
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
            if child.refusal:  # It is not even known whether it is a file.
                if self._is_wanted(key) or ("." not in child.name and self._is_wanted(key + "/")):
                    raise Denied(child.refusal)
            elif not child.is_folder:
                yield self._listed(key, child)
            elif child.name[0] != "." and (not depth or key.count("/") + 1 < depth) and self._is_wanted(key + "/"):
                yield from self._walk(key + "/", prefix, depth, parents | own)

    def _listed(self, key: str, child: FolderItem) -> StoredObject:
        if not child.modified:
            raise StoreError(f"{self.url}: the server gives no modified times, so a changed file could not be told.")
        return StoredObject(key, child.size, child.modified)

    def download(self, what: str | StoredObject, target: Path) -> str:
        """Some servers remove a file once it is read. That copy is all there is, so it is kept."""
        listed = what if isinstance(what, StoredObject) else self._describe(what) or self._last_kept(what)
        if kept := self._kept.path_of(self._on_server(listed)):
            with disk_errors(target):
                return hashes.of_file(Path(shutil.copyfile(kept, target)))
        return retried(lambda: self._download(listed, target))

    def _last_kept(self, key: str) -> StoredObject:
        if kept := [listed for listed in self._kept.list() if listed.key == self._root + key]:
            return replace(max(kept, key=lambda listed: listed.modified), key=key)
        raise Missing(f"{printable(self.url + key)} does not exist.")

    def _describe(self, key: str) -> StoredObject | None:
        """None if the server no longer offers it."""

        def describe() -> StoredObject:
            with self._pool.connection() as connection:
                return self._listed(key, connection.describe(self._root + key))

        try:
            return retried(describe)
        except Missing:
            return None

    def _download(self, listed: StoredObject, target: Path) -> str:
        url, fault = self.url + listed.key, None
        with Download(target) as copy:
            try:
                with self._pool.connection() as connection:
                    connection.read(self._root + listed.key, copy.write)
            except (Transient, Missing) as error:
                if not copy.size:
                    raise
                fault = error
        try:
            after = self._describe(listed.key)
        except StoreError:  # It may have gone.
            if copy.size != listed.size:
                raise
            after = None
        if not after:
            kept = self._kept.keep(self._on_server(listed), target)
            self._warn(
                f"the server no longer offers {printable(listed.key)} now that it has been read. "
                f"It is kept as {kept} until a run on this machine has copied it into the lake."
            )
        elif (after.size, after.modified) != (listed.size, listed.modified):
            raise Changed(f"{url} changed while it was copied.")
        elif fault:
            raise fault
        else:
            copy.check_size(after.size, url)
        return copy.sha256
