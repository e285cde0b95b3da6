"""Unpacks a delivery, and picks the format to read each of its files in."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from appendload.config import Reading
from appendload.formats.archive.unpack import Unpacker
from appendload.formats.cells import Cells
from appendload.formats.encoding import as_utf8
from appendload.formats.faults import BadFile, Notes
from appendload.formats.file_format import Format, PlainFile
from appendload.formats.header import Headers
from appendload.formats.markup.detect import declared_encoding
from appendload.formats.registry import FORMATS
from appendload.formats.text.delimited import DELIMITED
from appendload.formats.unpivot import unpivoted
from appendload.refusal import Fix
from appendload.text import some

_START_BYTES = 1 << 16


@dataclass(frozen=True)
class FileReader:
    """Reads one file in the format that was picked for it."""

    format: Format
    file: PlainFile
    members: Sequence[str] = ()
    """The members that are read from its archive, if there are several."""

    def read(self, headers: Headers, notes: Notes) -> Iterator[Cells]:
        has_begun, read, unpivot = False, partial(self.format.read, self.file), headers.contract.read.unpivot
        try:
            for cells in unpivoted(read, unpivot, headers, notes) if unpivot else read(headers, notes):
                has_begun = True
                yield cells
        except BadFile as error:
            if has_begun and error.code != "missing_column":
                raise
            raise _among(self.members, error) from None

    def guess_headers(self) -> list[str]:
        return self.format.guess_headers(self.file)


@dataclass(frozen=True)
class Member:
    """One unpacked file of a delivery: the delivery itself (`name` is empty), or a member of an archive."""

    name: str
    path: Path
    file: str
    settings: Reading
    unpacker: Unpacker
    scratch: Path

    def open(self, notes: Notes) -> FileReader:
        """Picks the format. Raises `BadFile` if the content contradicts `read.format`, or cannot be decoded."""
        try:
            return self._open(notes)
        except BadFile as error:
            raise _among(self.unpacker.several, error) from None

    def _open(self, notes: Notes) -> FileReader:
        path, declared = self.path, self.settings.format
        allowed = [file_format for file_format in FORMATS if not declared or declared in file_format.names]
        chosen = self._recognise(path, is_text=False)
        if chosen is None:
            text_formats = [file_format for file_format in allowed if file_format.is_text]
            if not text_formats:
                raise _wrong_format("text", declared)
            path = as_utf8(path, self.settings.encoding or declared_encoding(path), self.scratch / "text", notes)
            if self.settings.require_final_newline:
                _check_final_newline(path)
            if self.settings.widths:  # Fixed-width text may start with anything.
                chosen = DELIMITED
            else:
                chosen = text_formats[0] if declared else self._recognise(path, is_text=True) or DELIMITED
        elif chosen not in allowed:
            raise _wrong_format(chosen.names[0], declared)
        if "json" in chosen.names:
            _refuse_empty_document(path, self.name or self.file, declared)
        file = PlainFile(path, self.settings, self.unpacker.count_unpacked, self.unpacker.check_unpacked)
        return FileReader(chosen, file, self.unpacker.several)

    def _recognise(self, path: Path, is_text: bool) -> Format | None:
        with path.open("rb") as file:
            start = file.read(_START_BYTES)
        name = self.name or self.file
        return next(
            (
                file_format
                for file_format in FORMATS
                if file_format.is_text == is_text and file_format.recognise(start, name)
            ),
            None,
        )


def _among(members: Sequence[str], error: BadFile) -> BadFile:
    """The error of a member that may hold some other table than the feed's."""
    if not members:
        return error
    return error.or_set(Fix("read.member", when=f"if the members ({some(members, 10)}) have different tables"))


def _wrong_format(found: str, declared: str | None) -> BadFile:
    return BadFile(f'it is {found}, but read.format is "{declared}". Remove that to have it detected.', code="format")


def _refuse_empty_document(path: Path, name: str, declared: str | None) -> None:
    """Only JSON Lines has no other way to say that there are no records."""
    has_lines = declared == "jsonl" or re.search(r"\.(ndjson|jsonl)\b", name, re.I)
    if not has_lines and path.stat().st_size < _START_BYTES and not path.read_text("utf-8-sig").strip():
        fix = Fix("read.format", "jsonl", "if it is JSON Lines with no records")
        raise BadFile("it is empty, as a failed export can be. An empty list is [].", code="empty", fixes=[fix])


def _check_final_newline(path: Path) -> None:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2, 0))
        end = file.read().removesuffix(b"\x1a")  # DOS programs end a file with Ctrl-Z.
    if not end.endswith((b"\n", b"\r")):
        raise BadFile(
            "its last line has no line end, so it may be cut short (read.require_final_newline). "
            "Ask the supplier to send it again."
        )


def members(path: Path, file: str, read: Reading, scratch: Path, notes: Notes) -> Iterator[Member]:
    """Unpacks the delivery at `path`, which the supplier named `file`, one member at a time."""
    unpacker = Unpacker(path.stat().st_size, read, scratch, notes)
    for name, plain in unpacker.files(path):
        yield Member(name, plain, file, read, unpacker, scratch)
