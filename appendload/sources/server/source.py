"""What SFTP and FTP sources have in common."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from appendload import times
from appendload.config import Feed, Location
from appendload.config.patterns import supplier_regex
from appendload.errors import DataError, StoreError, UsageError
from appendload.lazy import lazy
from appendload.ledger import Ledger, Selection
from appendload.ledger.entries import name_of
from appendload.sources.base import Fetched, Plan, SourceFile
from appendload.sources.files import FileSource
from appendload.sources.login import Login
from appendload.sources.server.folder import ServerFolder
from appendload.sources.server.kept import KeptFiles
from appendload.sources.server.pool import Connection, Pool


def _has_copy(ledger: Ledger, file: SourceFile) -> bool:
    """Not by its id, which may differ from feed to feed."""
    version = file.source_key, times.iso(file.modified)
    return any((copy["source_key"], copy["modified_at"]) == version for copy in ledger.of_kind("delivery"))


class ServerSource(FileSource):
    """A subclass only has to connect."""

    fetches_on_workers = False  # Together they would open more connections than the setting allows.
    default_settle = "2m"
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

    def _is_needed(self, file: SourceFile, ledger: Ledger) -> bool:
        """Whether this feed, or another that reads the same file, has yet to copy it."""
        if not ledger.has(name_of(file.delivery, "delivery")):
            return True
        readers = (
            Ledger(ledger.lake, name)
            for name, feed in self.context.other_feeds.items()
            if any(self._would_read(own, file) for own in feed.with_suppliers)
        )
        return not all(_has_copy(reader, file) for reader in readers)

    def _would_read(self, other: Feed, file: SourceFile) -> bool:
        if not isinstance(other.source.location, Location) or other.source.excludes(file.file):
            return False
        try:
            location = other.source.location.expanded(self.context.environment)
        except UsageError:  # It does not run on this machine.
            return False
        is_same_server = (location.scheme, location.bucket) == (self.location.scheme, self.location.bucket)
        return is_same_server and bool(re.fullmatch(location.key_regex or ".*", file.source_key))

    def close(self) -> None:
        for file in self._listed if self._ledger and self.store.has_kept_files else ():
            with suppress(StoreError, DataError):  # Another feed's ledger cannot be read, so the file stays.
                if self._ledger and self.store.is_kept(file.handle) and not self._is_needed(file, self._ledger):
                    self.store.forget_kept(file.handle)
        if pool := vars(self).pop("_pool", None):
            pool.release()
