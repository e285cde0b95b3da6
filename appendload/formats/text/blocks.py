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

from appendload.formats import limits
from appendload.formats.cells import as_int8
from appendload.formats.faults import ASK_SUPPLIER, BadFile
from appendload.formats.text.dialect import Dialect, too_long
from appendload.formats.text.splitter import FORMULA
from appendload.parallel import stop_if_asked
from appendload.refusal import Fix

SET_ESCAPE = Fix("read.escape", "\\", "if a backslash is its escape character")
NO_QUOTE = Fix("read.quote", "", "if it has no quoting")
_LINE_END = re.compile(rb"\r\n?|\n")
_MAX_STEPS_BACK = 20  # How many cells of several lines a block's end is moved back over, before more text is read.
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
    """With a table's `width`, a line with a misplaced quote goes to `misquoted`, if the rows around it are certain."""

    def __init__(self, dialect: Dialect, width: int = 0, misquoted: dict[int, BadFile] | None = None) -> None:
        self._dialect, self._width, self._misquoted_lines = dialect, width, {} if misquoted is None else misquoted
        self._quote = dialect.quote.encode()
        q, self._edges = re.escape(self._quote or b'"'), dialect.delimiter_byte + b"\r\n"
        edge = re.escape(self._edges)
        self._space = b"" if dialect.delimiter.startswith(" ") else b" "
        self._escape = dialect.escape
        cell = rb"%s[^%s]*+(?:%s%s[^%s]*+)*+%s" % (q, q, q, q, q, q)
        self._cell = re.compile(cell)
        self._after = re.compile(rb"[%s]*(?![^%s])" % (self._space or b"\0", edge))
        # pyarrow takes the quotes of `="02134"` for text, which is right as long as they hold no delimiter.
        has_formulas = self._quote == b'"' and dialect.delimiter != "="
        plain_formula = rb'|(?<==)"[^"%s]*+"' % edge if has_formulas else b""
        self._formula = re.compile(FORMULA.encode() if has_formulas else b"(?!)")
        self._strict = re.compile(
            rb"[^%s]*+(?:(?:(?<![^%s])%s%s)(?![^%s])[^%s]*+)*+" % (q, edge, cell, plain_formula, edge, q)
        )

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

    def record_end(self, text: bytes, masked: bytes, first_line: int, last: bool) -> tuple[int, bool] | None:
        """The last end of a record in the text, and whether all before it is strict. None if it takes more text.

        `masked` is `Dialect.masked` of the text.
        """
        cut = len(masked) if last else max(masked.rfind(b"\n"), masked.rfind(b"\r", 0, -1)) + 1
        for _ in range(_MAX_STEPS_BACK):
            if not cut and not last:
                break
            at, strict = self._check(text, masked, cut, first_line, last)
            if at == cut:
                return cut, strict
            if len(text) - at > limits.RECORD_BYTES:
                raise too_long(first_line + count_lines(text, at))
            cut = max(masked.rfind(b"\n", 0, at), masked.rfind(b"\r", 0, at)) + 1
        return None

    def _check(self, text: bytes, masked: bytes, cut: int, first_line: int, last: bool) -> tuple[int, bool]:
        """The offset of a quote that is still open at `cut`, or else `cut`; and whether all before it is strict."""
        at, strict, counted_to, line = 0, True, 0, first_line
        if not self._quote or self._quote not in masked or self._all_quotes_strict(masked, cut):
            return cut, True
        while (at := masked.find(self._quote, at, cut)) >= 0:
            at = self._strict.match(masked, at, cut).end()  # type: ignore[union-attr]
            if at == cut:
                break
            if not self._starts_cell(masked, at):  # As in `5" disk`: just a character.
                formula = self._formula.match(masked, at - 1, cut) if self._starts_cell(masked, at - 1) else None
                at, strict = formula.end() if formula and self._after.match(masked, formula.end()) else at + 1, False
                continue
            cell = self._cell.match(masked, at, cut)
            if cell and self._after.match(masked, cell.end()):
                at, strict = cell.end(), False
                continue
            end = _end_of_line(masked, at)
            if not last and (not cell or end >= cut):
                return at, strict
            counted_to, line = at, line + count_lines(text[counted_to:at])
            fault, fix = self._why_misquoted(text, at, cell.end() if cell else None)
            if not self._is_bad_row(text, masked, at, end):
                raise BadFile(f"a cell that opens with a quote {fault}. {ASK_SUPPLIER}.", line, "dialect", [fix])
            self._misquoted_lines[line] = BadFile(f"has a cell that opens with a quote and {fault}", fixes=[fix])
            at, strict = end, False
        return cut, strict

    def _is_bad_row(self, text: bytes, masked: bytes, at: int, end: int) -> bool:
        """Whether a record starts on this line, and a whole one on the next. A last line may have been cut off."""
        start = max(masked.rfind(b"\n", 0, at), masked.rfind(b"\r", 0, at)) + 1
        if not self._width or masked.count(self._quote, start, at) % 2:
            return False
        next_end = _end_of_line(masked, end)
        if not (following := masked[end:next_end].strip()):
            return masked[end - 1 : end] in b"\r\n" and not masked.count(self._quote, start, end) % 2
        cells = self._dialect.first_row([text[end:next_end].decode(errors="replace")])[0]
        return len(cells) == self._width > 1 and not following.count(self._quote) % 2

    def _starts_cell(self, text: bytes, at: int) -> bool:
        while at and text[at - 1 : at] == self._space:
            at -= 1
        return not at or text[at - 1] in self._edges

    def _why_misquoted(self, text: bytes, start: int, end: int | None) -> tuple[str, Fix]:
        fault = "has more text after its closing quote" if end else "is never closed"
        fix = NO_QUOTE
        if text.find(b"\\" + self._quote, start, end) >= 0 and not self._escape:
            fault, fix = f"{fault}, and has a backslash before a quote", SET_ESCAPE
        elif self._escape and text.find(self._escape.encode() + self._quote, start, end) >= 0:
            fix = Fix("read.escape", "", f"if {self._escape} is not its escape character")
        return fault, fix


def _end_of_line(text: bytes, at: int) -> int:
    found = _LINE_END.search(text, at)
    return found.end() if found else len(text)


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


def blocks(file: BinaryIO, end: int, dialect: Dialect, line: int, quotes: QuoteChecker) -> Iterator[Block]:
    """Yields the records from the file's position, which is at `line`, up to the offset `end`."""
    text = b""
    while True:
        stop_if_asked()
        left = end - file.tell()
        last = left <= limits.BLOCK_BYTES + _MIN_LAST_BLOCK_BYTES
        piece = file.read(left if last else limits.BLOCK_BYTES)
        text = text + piece if text else piece
        if found := quotes.record_end(text, dialect.masked(text), line, last):
            record_end, strict = found
            records, text = text[:record_end], text[record_end:]
            count = count_lines(records)
            unended_line = records[-1:] not in b"\r\n"
            yield Block(records, line, count + 1 if unended_line else count, strict, last)
            line += count
        if last:
            return
        if len(text) > limits.RECORD_BYTES + (limits.BLOCK_BYTES if b"\n" in text or b"\r" in text else 0):
            raise too_long(line)
