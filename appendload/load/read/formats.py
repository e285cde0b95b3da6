"""Tells a file's format from its content, and picks the reader."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from appendload.config import Reading
from appendload.load.faults import BadFile, Notes
from appendload.load.read.cells import Cells
from appendload.load.read.delimited import delimited_headers, read_delimited
from appendload.load.read.encoding import as_utf8
from appendload.load.read.excel import excel_headers, read_excel
from appendload.load.read.header import Headers
from appendload.load.read.json_records import looks_like_json
from appendload.load.read.json_table import json_headers, read_json
from appendload.load.read.parquet_table import parquet_headers, read_parquet
from appendload.load.read.unpack import Unpacker

_BINARY = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xls"}


@dataclass(frozen=True)
class Member:
    """One table: the file itself (`name` is empty), or a member of an archive."""

    name: str
    path: Path
    file: str
    settings: Reading
    unpacker: Unpacker
    scratch: Path

    def open(self, notes: Notes) -> "Table":
        read, path = self.settings, self.path
        with path.open("rb") as file:
            start = file.read(8)
        kind = _BINARY.get(start[:4]) if start[:4] != b"PAR1" or min(start[4:], default=0) < 32 else None
        if read.format and (kind or read.format in _BINARY.values()) and (kind or "text")[:3] != read.format[:3]:
            raise BadFile(
                f'it is {kind or "text"}, but read.format is "{read.format}". Remove that to have it detected.'
            )
        if kind == "parquet":
            return Table(
                lambda *to: read_parquet(path, to[0], self.unpacker.spend, to[1]), lambda: parquet_headers(path)
            )
        if kind:
            return Table(lambda *to: read_excel(path, kind, *to), lambda: excel_headers(path, kind))

        text = as_utf8(path, read.encoding, self.scratch / "text", notes)
        with text.open("rb") as file:
            opening = file.read(1 << 16).decode("utf-8-sig", errors="ignore")
            file.seek(max(text.stat().st_size - 2, 0))
            if read.require_final_newline and file.read().removesuffix(b"\x1a")[-1:] not in (b"\n", b"\r"):
                raise BadFile(
                    "its last line has no line end, so it may be cut short (read.require_final_newline). "
                    "Ask the supplier to send it again."
                )
        if read.format in ("json", "jsonl") or (not read.format and looks_like_json(opening, self.name or self.file)):
            return Table(lambda *to: read_json(text, *to), lambda: json_headers(text, read))
        return Table(lambda *to: read_delimited(text, *to), lambda: delimited_headers(text))


@dataclass(frozen=True)
class Table:
    read: Callable[[Headers, Notes], Iterator[Cells]]
    """It can be called more than once."""
    headers: Callable[[], list[str]]
    """A best guess, for when no columns are declared yet."""


def members(path: Path, file: str, read: Reading, scratch: Path, notes: Notes) -> Iterator[Member]:
    unpacker = Unpacker(path.stat().st_size, read.max_unpacked_mb, scratch, notes)
    for name, plain in unpacker.files(path):
        yield Member(name, plain, file, read, unpacker, scratch)
