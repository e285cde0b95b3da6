"""What SFTP and FTP sources have in common."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from appendload.config.patterns import supplier_regex
from appendload.errors import DataError, StoreError
from appendload.lazy import lazy
from appendload.ledger import Ledger, Selection
from appendload.ledger.entries import name_of
from appendload.sources.base import Fetched, Plan, SourceFile
from appendload.sources.files import FileSource
from appendload.sources.login import Login
from appendload.sources.server.folder import ServerFolder
from appendload.sources.server.kept import KeptFiles
from appendload.sources.server.other_readers import is_needed_by_another_feed
from appendload.sources.server.pool import Connection, Pool
from appendload.sources.settle import SETTLE_ON_A_SERVER


class ServerSource(FileSource):
    """A subclass only has to connect."""

    fetches_on_workers = False  # Together they would open more connections than the setting allows.
    store: ServerFolder
    _ledger: Ledger | None = None
    _listed: Sequence[SourceFile] = ()

    @staticmethod
    @abstractmethod
    def connect(login: Login) -> Connection: ...

    @lazy
    def _pool(self) -> Pool:
        login, connect = Login.of(self.location, self.context), self.connect
        return Pool.shared(login, lambda: connect(login), self.location.connections)

    def default_settle(self) -> str:
        return SETTLE_ON_A_SERVER

    def open_folder(self, folder: str) -> ServerFolder:
        """A path starts at the server's root, or with `~/` at the user's home."""
        root = folder.removeprefix("~/") if folder.startswith("~/") else f"/{folder}"
        kept = KeptFiles(self.context.folder, server := self.location.scheme + self.location.bucket)
        return ServerFolder(self._pool, f"{server}/{folder}", root, kept, self._could_match, self.context.warn)

    def _could_match(self, key: str) -> bool:
        if not key.endswith("/"):
            return self.path_of(key) is not None
        folders = self.paths.glob.split("/")[: key.count("/")]
        return any("**" in part for part in folders) or bool(re.fullmatch(supplier_regex("/".join(folders)), key[:-1]))

    def list_files(self) -> list[SourceFile]:
        self._listed = super().list_files()
        return self._listed

    def plan(self, listed: list[SourceFile], ledger: Ledger, asked: Selection, full: bool) -> Plan:
        self._ledger = ledger
        return super().plan(listed, ledger, asked, full)

    def fetch(self, wanted: SourceFile, target: Path) -> Fetched:
        fetched = super().fetch(wanted, target)
        if self.store.is_kept(wanted.handle):
            fetched.facts["was_only_copy"] = True
        return fetched

    def has_gone(self) -> bool:
        return self.store.is_missing

    def folder_to_compare(self) -> str:
        return self.paths.base[: self.paths.base.rstrip("/").rfind("/") + 1]

    def _forget_what_is_copied(self, ledger: Ledger) -> None:
        for file in self._listed:
            is_copied = self.store.is_kept(file.handle) and ledger.has(name_of(file.delivery, "delivery"))
            if is_copied and not is_needed_by_another_feed(self, file, ledger.lake):
                self.store.forget_kept(file.handle)

    def close(self) -> None:
        if self._ledger and self.store.has_kept_files:
            with suppress(StoreError, DataError):  # If another feed's ledger cannot be read, the files stay.
                self._forget_what_is_copied(self._ledger)
        if pool := vars(self).pop("_pool", None):
            pool.release()
