"""Unpacks compressed files and archives, going by their first bytes."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from appendload.load.faults import ASK_SUPPLIER, BadFile, Notes
from appendload.load.read import limits
from appendload.parallel import stop_if_asked
from appendload.text import shown, some

_CODECS: dict[str, tuple[bytes, Callable[[Path], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bz2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.open),
    "zstd": (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", lambda path: pa.input_stream(path, compression="zstd")),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
}
_NOT_DATA = re.compile(
    r"(^|/)(\.(?!\.?/)|~\$|__MACOSX/)|/$|(^|/)(_SUCCESS|Thumbs\.db|desktop\.ini|(readme|licen[cs]e|manifest)(\.\w+)?)$"
    r"|\.(pdf|md|docx?|html?|png|jpe?g|md5|sha1|sha256|sig|asc)$",
    re.IGNORECASE,
)
_UNPACK_ERRORS = (
    EOFError,
    OSError,
    ValueError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    OverflowError,
)


def _damaged(kind: str, error: Exception) -> BadFile:
    if isinstance(error, RuntimeError):
        return BadFile(f"the {kind} is encrypted, or packed in a way that cannot be read. {ASK_SUPPLIER}.")
    return BadFile(f"the {kind} is cut off or damaged ({str(error)[:100] or type(error).__name__}). {ASK_SUPPLIER}.")


class Unpacker:
    """Unpacks into `scratch`, within a size limit. A member's own path is only a label, and is never written to."""

    def __init__(self, size: int, limit_mb: int | None, scratch: Path, notes: Notes) -> None:
        default = max(limits.UNPACKED_FLOOR, size * limits.UNPACKED_RATIO)
        self._limit = self._bytes_left = limit_mb << 20 if limit_mb else default
        self._scratch, self._notes = scratch, notes

    def count_unpacked(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise BadFile(
                f"it unpacks to more than {self._limit >> 20:,} MB, which is the limit for a file of its size. "
                "If that is right, set read.max_unpacked_mb."
            )

    def files(self, path: Path, name: str = "", depth: int = 0) -> Iterator[tuple[str, Path]]:
        """Each plain file inside, with its member name. A path is good only until the next is asked for."""
        with path.open("rb") as file:
            start = file.read(10)
        kind = next((kind for kind, (magic, _) in _CODECS.items() if re.match(magic, start)), None)
        if not kind and not start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            yield name, path
        elif depth > limits.NESTED_ARCHIVES:
            raise BadFile(
                f"it has archives nested more than {limits.NESTED_ARCHIVES} deep, which is the limit. {ASK_SUPPLIER}."
            )
        elif kind:
            self._notes.detected["compression"] = kind
            yield from self.files(self._copy(lambda: _CODECS[kind][1](path), f"{kind} data", depth), name, depth + 1)
        else:
            yield from self._zipped(path, name, depth)

    def _zipped(self, path: Path, name: str, depth: int) -> Iterator[tuple[str, Path]]:
        try:
            archive = zipfile.ZipFile(path)
        except _UNPACK_ERRORS as error:
            raise _damaged("zip or xlsx file", error) from None
        with archive:
            members = archive.infolist()
            if len(members) > limits.ZIP_MEMBERS:
                raise BadFile(f"it has more than {limits.ZIP_MEMBERS:,} members, which is the limit. {ASK_SUPPLIER}.")
            self.count_unpacked(
                sum(member.file_size for member in members)
            )  # zipfile never gives more than is declared.
            if "[Content_Types].xml" in archive.namelist():
                yield name, path
                return
            # This is not a workbook, so its members are counted as they are unpacked instead.
            self._bytes_left += sum(member.file_size for member in members)
            self._notes.detected["compression"] = "zip"
            others = [member.filename for member in members if _NOT_DATA.search(member.filename)]
            if skipped := [other[:200] for other in others if not other.endswith("/")]:
                self._notes.detected["skipped_members"] = skipped[:100]
            if len(others) == len(members):
                raise BadFile(f"the zip has no data member, only: {some(others) or 'nothing'}. {ASK_SUPPLIER}.")
            for member in members:
                if not _NOT_DATA.search(member.filename):
                    label = (f"{name}/{member.filename}" if name else member.filename)[:200]
                    inner = self._copy(partial(archive.open, member), f"zip member {shown(label)}", depth)
                    yield from self.files(inner, label, depth + 1)

    def _copy(self, opener: Callable[[], IO[bytes]], what: str, depth: int) -> Path:
        def blocks() -> Iterator[bytes]:
            try:
                with opener() as source:
                    while block := source.read(1 << 20):
                        yield block
            except _UNPACK_ERRORS as error:
                raise _damaged(what, error) from None

        target = self._scratch / f"unpacked{depth}"
        with target.open("wb") as out:  # A full disk is no fault of the file, so writes stay outside that `try`.
            for block in blocks():
                stop_if_asked()
                self.count_unpacked(len(block))
                out.write(block)
        return target
