"""Describes how a text file is split into records and cells."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from appendload.formats import limits
from appendload.formats.faults import ASK_SUPPLIER, BadFile
from appendload.formats.rows.grid_rows import Row
from appendload.formats.text.splitter import RecordTooLong, Splitter

_STAND_IN = b"\x1f"
_splitter = lru_cache(maxsize=256)(Splitter)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str
    escape: str = ""
    aligned: bool = False
    """The delimiter is a space, and a run of them counts as one."""

    @cached_property
    def splitter(self) -> Splitter:
        return _splitter(self.delimiter, self.quote, self.escape, self.aligned)

    @property
    def delimiter_byte(self) -> bytes:
        """The delimiter, or a byte to put in the place of a longer one."""
        return self.delimiter.encode() if len(self.delimiter.encode()) == 1 else _STAND_IN

    def rows(self, lines: Iterable[str], first_line: int, alone: Container[int] = ()) -> Iterator[Row]:
        """Yields each record with its line number. It accepts misplaced quotes, so check those first.

        The lines `alone` take in no others.
        """
        rest, line, split = iter(lines), first_line, self.split
        try:
            for text in rest:
                cells, taken = split(text, iter(()) if line in alone else rest)
                yield line, cells
                line += taken
        except RecordTooLong:
            raise too_long(line) from None

    def first_row(self, lines: Sequence[str]) -> tuple[list[str], int]:
        """The first record's cells, and how many lines it takes."""
        try:
            return self.split(lines[0], iter(lines[1:])) if lines else ([], 0)
        except RecordTooLong:
            return [], 1

    def split(self, line: str, more: Iterator[str]) -> tuple[list[str], int]:
        """The cells of the record that starts with `line`, and its number of lines. It takes the others from `more`."""
        return self.splitter.split(line, more)

    def masked(self, text: bytes) -> bytes:
        """Text of the same length in which escapes are blanked out, and each delimiter is all `delimiter_byte`.

        Quotes and the ends of records can be found in it as in plain CSV. `text` must not start within an escape.
        """
        if self.escape and (escape := self.escape.encode()) in text:
            text = text.replace(escape * 2, b"__").replace(escape + b"\r\n", b"___")
            text = re.sub(re.escape(escape) + rb"(?s:.)", b"__", text)
        if len(encoded := self.delimiter.encode()) > 1:
            text = text.replace(_STAND_IN, b"_").replace(encoded, _STAND_IN * len(encoded))
        return text


def too_long(line: int) -> BadFile:
    return BadFile(
        f"a record is longer than {limits.RECORD_BYTES >> 20} MB, which is the limit. "
        f"A quote may be unclosed, or the line ends may be missing. {ASK_SUPPLIER}.",
        line,
        code="limit",
    )
