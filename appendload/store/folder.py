"""A local or mounted folder as a store."""

import errno
import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

from appendload.errors import StoreError
from appendload.parallel import stop_if_asked
from appendload.store.base import BLOCK, Changed, Denied, Full, Listing, Missing, StoredObject, Transient

SCRATCH = ".tmp"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@contextmanager
def disk_errors(path: object) -> Iterator[None]:
    """Turn a local disk's errors into the store's."""
    try:
        yield
    except OSError as error:
        fault = f"{path}: {error.strerror or error}."
        if error.errno == errno.ENOENT:
            raise Missing(f"{path} does not exist.") from None
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise Denied(f"{fault} Give this user access (a lake also needs hard links), then run again.") from None
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise Full(f"{fault} Free some disk space, then run again.") from None
        if error.errno in (errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.EAGAIN):
            raise Transient(fault) from None
        raise StoreError(fault) from None


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _listed(key: str, stat: os.stat_result) -> StoredObject:
    return StoredObject(key, stat.st_size, _EPOCH + timedelta(microseconds=stat.st_mtime_ns // 1000))


class FolderStore:
    def __init__(self, root: Path) -> None:
        self._root = Path(os.path.normpath(root.absolute()))
        self.root: Path | None = self._root
        self.url = f"{self._root}/"
        self._durable = {self._root.parent}

    def names(self, folder: str, *, after: str = "") -> list[str]:
        with suppress(Missing), disk_errors(self._root / folder), os.scandir(self._root / folder) as entries:
            return sorted(entry.name for entry in entries if entry.name > after and not entry.is_dir())
        return []

    def folders(self) -> list[str]:
        with suppress(Missing), disk_errors(self._root), os.scandir(self._root) as entries:
            return sorted(entry.name for entry in entries if entry.is_dir())
        return []

    def peek(self) -> list[str]:
        return sorted(listed.key for listed in islice(self._walk("", "", 4, frozenset()), 100))

    def list(self, prefix: str = "", *, versions: bool = False, depth: int | None = None) -> Listing:
        found = self._walk(prefix[: prefix.rfind("/") + 1], prefix, depth, frozenset())
        return sorted(found, key=lambda listed: listed.key)

    def _walk(self, folder: str, prefix: str, depth: int | None, parents: frozenset[Path]) -> Iterator[StoredObject]:
        real = (self._root / folder).resolve()
        if real in parents:  # A link to a folder above.
            return
        with suppress(Missing), disk_errors(self._root / folder), os.scandir(real) as entries:
            for entry in entries:
                key = folder + entry.name
                if not key.startswith(prefix):
                    continue
                if entry.is_file():
                    with suppress(FileNotFoundError):
                        yield _listed(key, entry.stat())
                elif entry.is_dir() and entry.name[0] != "." and (depth is None or key.count("/") + 1 < depth):
                    yield from self._walk(key + "/", prefix, depth, parents | {real})

    def is_versioned(self, key: str) -> bool:
        return False

    def read(self, key: str) -> bytes:
        with disk_errors(self._root / key):
            return (self._root / key).read_bytes()

    def read_part(self, key: str, start: int, length: int) -> bytes:
        return self.read(key)[start : start + length]

    def download(self, what: str | StoredObject, target: Path) -> str:
        key = what if isinstance(what, str) else what.key
        digest = hashlib.sha256()
        with disk_errors(self._root / key), (self._root / key).open("rb") as source:
            before = os.fstat(source.fileno())
            with disk_errors(target), target.open("wb") as copy:
                while block := source.read(BLOCK):
                    stop_if_asked()
                    digest.update(block)
                    copy.write(block)
            after = os.fstat(source.fileno())
        # ctime also moves for a rewrite that puts the old modified time back.
        if isinstance(what, StoredObject) and (_listed(key, after) != what or after.st_ctime_ns != before.st_ctime_ns):
            raise Changed(f"{self.url}{key} changed while it was copied.")
        return digest.hexdigest()

    def create(self, key: str, content: bytes) -> bool:
        with self._staging(key) as staged:
            staged.write_bytes(content)
            return self._publish(staged, key)

    def upload(self, key: str, source: Path, *, replace: bool = False) -> None:
        with self._staging(key) as staged:
            try:
                os.link(source, staged)
            except OSError:
                shutil.copyfile(source, staged)
            self._publish(staged, key, replace)

    def delete(self, key: str, version: str | None = None) -> None:
        with disk_errors(self._root / key):
            (self._root / key).unlink(missing_ok=True)

    @contextmanager
    def _staging(self, key: str) -> Iterator[Path]:
        staged = self._root / SCRATCH / uuid.uuid4().hex
        with disk_errors(self._root / key):
            self._make_folder(staged.parent)
            try:
                yield staged
            finally:
                staged.unlink(missing_ok=True)

    def _publish(self, staged: Path, key: str, replace: bool = False) -> bool:
        """Sync, then link: a name never points at half a file, and a link fails if the name is taken."""
        target = self._root / key
        _sync(staged)
        self._make_folder(target.parent)
        try:
            (os.replace if replace else os.link)(staged, target)
        except FileExistsError:
            return False
        finally:
            _sync(target.parent)  # Also when a racer made the name: it may not have synced yet.
        return True

    def _make_folder(self, folder: Path) -> None:
        if folder in self._durable and folder.is_dir():
            return
        if folder.is_relative_to(self._root) or not folder.is_dir():
            self._make_folder(folder.parent)
            folder.mkdir(exist_ok=True)
            with suppress(PermissionError):  # The lake's parent need not be readable.
                _sync(folder.parent)
        self._durable.add(folder)
