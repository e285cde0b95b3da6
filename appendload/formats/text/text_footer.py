"""Cuts the data of a text file into blocks, without the lines that the config says are not data.

Those lines are found before any quote is checked, so they need not be valid CSV.
"""

import io
from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import BinaryIO, cast

from appendload.formats.faults import BadFile
from appendload.formats.rows.declared_lines import DeclaredLines
from appendload.formats.rows.table_reader import TableReader
from appendload.formats.text.blocks import Block, QuoteChecker, blocks, line_blocks
from appendload.formats.text.dialect import Dialect, too_long
from appendload.formats.text.splitter import RecordTooLong

_FOOTER_BYTES = 1 << 16


def data_blocks(file: BinaryIO, reader: TableReader, dialect: Dialect, above: Sequence[str]) -> Iterator[Block]:
    """The blocks from the file's position on. `above` has the lines before that. A skipped line is left empty."""
    reader.declared.by_reader = True
    return _blocks(file, reader, dialect, above)


def _blocks(file: BinaryIO, reader: TableReader, dialect: Dialect, above: Sequence[str]) -> Iterator[Block]:
    declared, start, line = reader.declared, file.tell(), len(above) + 1
    holes, end = array("q"), None
    if declared.patterns:
        for number, text in enumerate(above, 1):
            declared.read_controls(number, text.rstrip("\r\n"), dialect.delimiter)
        end = _find_declared(file, declared, dialect, line, holes)
    if end is None:
        end = _end_of_text(file, start)
    file.seek(start)
    quotes = QuoteChecker(dialect, reader.width, reader.notes.layout.misquoted)
    for block in blocks(cast(BinaryIO, _WithHoles(file, holes)) if holes else file, end, dialect, line, quotes):
        yield from _split_at_footer(block, reader.width, dialect) if block.last else (block,)


def _end_of_text(file: BinaryIO, start: int) -> int:
    end = file.seek(0, io.SEEK_END)
    file.seek(max(end - 1, 0))
    return end - 1 if end > start and file.read(1) == b"\x1a" else end  # DOS programs end a file with Ctrl-Z.


class _Lines:
    """A file's lines with their ends. Lines that were taken can be put back."""

    def __init__(self, file: BinaryIO) -> None:
        self._rest = chain.from_iterable(piece.splitlines(keepends=True) for piece in line_blocks(file))
        self.put_back: deque[bytes] = deque()

    def __iter__(self) -> Iterator[bytes]:
        while text := self.put_back.popleft() if self.put_back else next(self._rest, b""):
            yield text


def _find_declared(
    file: BinaryIO, declared: DeclaredLines, dialect: Dialect, line: int, holes: "array[int]"
) -> int | None:
    """The offset at which `read.footer` matches, if it does. Adds the start and end of each line to skip to `holes`."""
    offset, lines = file.tell(), _Lines(file)
    quote, escape, searches = (
        dialect.quote.encode(),
        dialect.escape.encode(),
        [pattern.search for pattern in declared.patterns],
    )
    for raw in lines:
        text, left_out = _decoded(raw), False
        for search in searches:
            if search(text):
                if declared.starts_footer(line, text):
                    _read_footer(text, iter(lines), line, declared, dialect)
                    return offset
                left_out = declared.leaves_out(line, text, dialect.delimiter)
                break
        record = [raw]
        if (quote and raw.count(quote) % 2) or (escape and escape in raw):
            record = _whole_record(raw, lines, line, dialect, left_out)
        for part in record:
            if left_out:
                holes.extend((offset, offset + len(part.rstrip(b"\r\n"))))
                if declared.lines[-1] != line:
                    declared.lines.append(line)
            offset += len(part)
            line += 1
    return None


def _decoded(raw: bytes) -> str:
    return raw.decode(errors="replace").rstrip("\r\n\x1a")


def _whole_record(first: bytes, lines: _Lines, line: int, dialect: Dialect, left_out: bool) -> list[bytes]:
    """The lines of the record that starts with `first`. A skipped line with a stray quote takes no others with it."""
    record = [first]

    def more() -> Iterator[str]:
        for raw in lines:
            record.append(raw)
            yield raw.decode(errors="replace")

    try:
        dialect.split(first.decode(errors="replace"), more())
        if left_out and len(record) > 1:
            text = b"".join(record)
            QuoteChecker(dialect).record_end(text, dialect.masked(text), line, True)
    except (RecordTooLong, BadFile):
        if not left_out:
            raise too_long(line) from None
        lines.put_back.extendleft(reversed(record[1:]))
        return [first]
    return record


def _read_footer(first: str, rest: Iterator[bytes], line: int, declared: DeclaredLines, dialect: Dialect) -> None:
    texts = enumerate(map(_decoded, rest), line + 1)
    below = list(islice(texts, 1000))
    declared.check_below_footer(
        (at, dialect.first_row([text])[0]) for at, text in below if not declared.is_expected(text)
    )
    for at, text in chain([(line, first)], below, texts) if declared.has_controls else ():
        declared.read_controls(at, text, dialect.delimiter)


class _WithHoles:
    """Reads a file without the bytes between each pair of offsets in `holes`. Positions are the file's own."""

    def __init__(self, file: BinaryIO, holes: "array[int]") -> None:
        self._file, self._holes, self._next = file, holes, 0
        self.tell = file.tell

    def read(self, size: int) -> bytes:
        start = self._file.tell()
        text, parts, at = self._file.read(size), [], 0
        while self._next < len(self._holes) and self._holes[self._next] < start + len(text):
            parts.append(text[at : max(self._holes[self._next] - start, 0)])
            at = self._holes[self._next + 1] - start
            if at > len(text):
                break
            self._next += 2
        return b"".join((*parts, text[at:]))


def _split_at_footer(block: Block, width: int, dialect: Dialect) -> Iterator[Block]:
    """Parts the last lines of another width from the block, so that the rest can take the vectorised path."""
    size = count = 0
    if len(block.text) > _FOOTER_BYTES and not dialect.escape:
        lines = block.text[-_FOOTER_BYTES:].splitlines(keepends=True)[1:]
        for text in reversed(lines):
            # A line with an odd quote may end a cell of several lines.
            if (dialect.quote and text.count(dialect.quote.encode()) % 2) or (
                len(dialect.first_row([text.decode()])[0]) == width
            ):
                break
            size, count = size + len(text), count + 1
    if not count:
        yield block
        return
    above = block.line_count - count
    yield replace(block, text=block.text[:-size], line_count=above, last=False)
    yield replace(block, text=block.text[-size:], first_line=block.first_line + above, line_count=count)
