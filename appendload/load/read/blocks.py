"""Cuts delimited text into blocks of whole records, and checks every quote on the way.

pyarrow's reader takes an unclosed quote for one long cell, and loses bytes at its own block boundaries.
So it only ever gets one block at a time, and only one whose quotes have been checked here.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from appendload.load.faults import ASK_SUPPLIER, BadFile
from appendload.load.read import limits
from appendload.load.read.cells import as_int8
from appendload.load.read.dialect import Dialect, too_long
from appendload.parallel import stop_if_asked

_LINE_END = re.compile(rb"\r\n?|\n")
_MIN_LAST_BLOCK_BYTES = 1 << 16  # The last block is at least this long, so that a footer is never split.


@dataclass(frozen=True)
class Block:
    text: bytes
    first_line: int
    line_count: int
    strict: bool
    """Whether every quote is where RFC 4180 puts it."""
    last: bool


def count_lines(text: bytes, end: int | None = None) -> int:
    line_feeds = _mask_of(text, b"\n")[:end]
    if b"\r" not in text or not len(line_feeds):
        return int(line_feeds.true_count)
    returns = _mask_of(text, b"\r")[:end]
    return int(line_feeds.true_count + returns.true_count - pc.and_(returns[:-1], line_feeds[1:]).true_count)


def _mask_of(text: bytes, character: bytes) -> pa.Array:
    return pc.equal(as_int8(text).view(pa.uint8()), pa.scalar(character[0], pa.uint8()))


class QuoteChecker:
    def __init__(self, dialect: Dialect) -> None:
        self._quote = dialect.quote.encode()
        q, self._edges = re.escape(self._quote or b'"'), dialect.delimiter.encode() + b"\r\n"
        edge = re.escape(self._edges)
        self._space = b"" if dialect.delimiter == " " else b" "
        cell = rb"%s[^%s]*+(?:%s%s[^%s]*+)*+%s" % (q, q, q, q, q, q)
        self._cell = re.compile(cell)
        self._after = re.compile(rb"[%s]*(?![^%s])" % (self._space or b"\0", edge))
        self._strict = re.compile(rb"[^%s]*+(?:(?<![^%s])%s(?![^%s])[^%s]*+)*+" % (q, edge, cell, edge, q))

    def _all_quotes_strict(self, text: bytes, cut: int) -> bool:
        """A vectorised check that every quote before `cut` is where RFC 4180 puts it.

        Quotes alternate between opening and closing. The byte before an opening quote and the byte after a closing one
        must be a delimiter, a line end or another quote.
        """
        numbers, quotes = as_int8(text)[:cut], _mask_of(text, self._quote)[:cut]
        if not cut or quotes.true_count % 2:
            return False
        before, after = numbers[:-1].filter(quotes[1:]), numbers[1:].filter(quotes[:-1])
        opening = bytes(before.buffers()[1])[text.startswith(self._quote) : len(before) : 2]
        closing = bytes(after.buffers()[1])[1 : len(after) : 2]
        return not (opening + closing).translate(None, self._edges + self._quote)

    def record_end(self, text: bytes, cut: int, first_line: int, last: bool) -> tuple[int, bool] | None:
        """The first end of a record at or after the line end at `cut`, and whether all before it is strict.

        None if that cannot be told without more text.
        """
        at, strict = 0, True
        if self._quote and self._quote in text and self._all_quotes_strict(text, cut):
            return cut, True
        while self._quote and (at := text.find(self._quote, at, cut)) >= 0:
            at = self._strict.match(text, at, cut).end()  # type: ignore[union-attr]
            if at == cut:
                break
            before = at
            while before and text[before - 1 : before] == self._space:
                before -= 1
            if before and text[before - 1] not in self._edges:  # As in `5" disk`: just a character.
                at, strict = at + 1, False
                continue
            cell = self._cell.match(text, at)
            after = cell and self._after.match(text, cell.end())
            if not last and (not cell or (after and after.end() == len(text))):
                if len(text) - at > limits.RECORD_BYTES:
                    raise too_long(first_line + count_lines(text, at))
                return None
            if not cell or not after:
                fault = "has more text after its closing quote" if cell else "is never closed"
                raise BadFile(
                    f"a cell that opens with a quote {fault}. "
                    f'{ASK_SUPPLIER}; or, if it has no quoting, set read.quote = "".',
                    first_line + count_lines(text, at),
                )
            strict = strict and before == at and after.end() == cell.end()
            at = cell.end()
            if at > cut:
                line_end = _LINE_END.search(text, at)
                if not last and (not line_end or line_end.end() == len(text)):
                    return None
                cut = line_end.end() if line_end else len(text)
        return cut, strict


def line_blocks(file: BinaryIO) -> Iterator[bytes]:
    """The rest of the file in pieces that end where lines do."""
    rest = b""
    while piece := file.read(limits.BLOCK_BYTES):
        stop_if_asked()
        piece = rest + piece
        cut = max(piece.rfind(b"\n"), piece.rfind(b"\r", 0, -1)) + 1
        if len(piece) - cut > limits.RECORD_BYTES:
            yield piece
            return
        rest = piece[cut:]
        yield piece[:cut]
    yield rest


def blocks(file: BinaryIO, end: int, dialect: Dialect, line: int) -> Iterator[Block]:
    """Yields the records from the file's position, which is at `line`, up to the offset `end`."""
    quotes, text = QuoteChecker(dialect), b""
    while True:
        stop_if_asked()
        left = end - file.tell()
        last = left <= limits.BLOCK_BYTES + _MIN_LAST_BLOCK_BYTES
        piece = file.read(left if last else limits.BLOCK_BYTES)
        text = text + piece if text else piece
        cut = len(text) if last else max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
        found = quotes.record_end(text, cut, line, last) if cut or last else None
        if found:
            record_end, strict = found
            records, text = text[:record_end], text[record_end:]
            count = count_lines(records)
            unended_line = records[-1:] not in b"\r\n"
            yield Block(records, line, count + 1 if unended_line else count, strict, last)
            line += count
        if last:
            return
        if len(text) > limits.RECORD_BYTES + (limits.BLOCK_BYTES if cut else 0):
            raise too_long(line)
