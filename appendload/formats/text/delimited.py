"""Reads CSV, other delimited text, and fixed-width text."""

import codecs
import io
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Reading
from appendload.formats import limits
from appendload.formats.cells import Cells
from appendload.formats.faults import BadFile, Notes
from appendload.formats.file_format import Format
from appendload.formats.header import Headers
from appendload.formats.rows.grid_rows import Grid, Row, row_batches
from appendload.formats.rows.table_reader import TableReader
from appendload.formats.text.arrow_csv import split_columns, values_of
from appendload.formats.text.blocks import Block
from appendload.formats.text.dialect import Dialect, too_long
from appendload.formats.text.dialect_evidence import column_in_apostrophes
from appendload.formats.text.find_dialect import NO_DELIMITER, find_header
from appendload.formats.text.fixed_width import FixedWidth
from appendload.formats.text.guess_header import guess_header
from appendload.formats.text.misreads import BlockWatch, with_causes
from appendload.formats.text.text_footer import data_blocks
from appendload.refusal import Fix
from appendload.text import shown

_SAMPLE_LINES = limits.LINES_ABOVE_HEADER + 120


def first_lines(file: BinaryIO) -> list[str]:
    """The file's first lines with their ends. Leaves the file just past any byte-order mark."""
    start = len(codecs.BOM_UTF8) if file.read(3) == codecs.BOM_UTF8 else 0
    file.seek(start)
    text = io.TextIOWrapper(file, "utf-8", newline="")
    lines: list[str] = []
    room = limits.RECORD_BYTES
    while len(lines) < _SAMPLE_LINES and room > 0 and (line := text.readline(limits.RECORD_BYTES + 1)):
        if len(line) > limits.RECORD_BYTES:
            raise too_long(len(lines) + 1)
        lines.append(line)
        room -= len(line)
    text.detach()
    file.seek(start)
    return lines or [""]


def delimited_headers(path: Path, read: Reading) -> list[str]:
    """Guesses the header, for a file whose columns are not declared."""
    with path.open("rb") as file:
        return guess_header(first_lines(file), read)


def read_delimited(path: Path, headers: Headers, notes: Notes) -> Iterator[Cells]:
    with path.open("rb") as file:
        lines = first_lines(file)
        dialect, header, above = find_header(lines, headers)
        notes.layout.dialect = dialect
        reader = _table_reader(lines[above:], dialect, header, headers, notes)
        watch = BlockWatch(dialect, headers.contract.read)
        if header:
            reader.note_titles([(at + 1, dialect.first_row([lines[at]])[0]) for at in range(header[0] - 1)])
        file.seek(len("".join(lines[:above]).encode()), io.SEEK_CUR)
        uneven: deque[Block] = deque()  # The blocks whose rows may be rejected for their width, and have not come yet.

        def grids(found: Iterator[Block]) -> Iterator[Grid]:
            for block in found:
                watch.see(block)
                for grid in _grids(block, reader, dialect):
                    if (grid.uneven or reader.width > reader.column_count) and not (uneven and uneven[-1] is block):
                        uneven.append(block)
                    yield grid

        for cells in reader.records(grids(data_blocks(file, reader, dialect, lines[:above]))):
            while uneven and uneven[0].first_line + uneven[0].line_count <= cells.lines[0].as_py():
                uneven.popleft()
            yield with_causes(cells, uneven, dialect, headers.contract.read)
        watch.finish()


def _table_reader(data: list[str], dialect: Dialect, header: Row | None, headers: Headers, notes: Notes) -> TableReader:
    """Matches the header to the declared columns, and notes the dialect. `data` has the lines under the header."""
    sample = (cells for _, cells in dialect.rows(data, 1))
    if isinstance(dialect, FixedWidth):
        notes.detected["format"] = "fixed width"
        return TableReader(headers, header, sample, notes)
    notes.detected.update({"format": "csv", "delimiter": dialect.delimiter})
    if dialect.quote != headers.contract.read.quote:
        notes.detected["quote"] = dialect.quote
    elif cell := column_in_apostrophes(dialect, data):
        fixes = [
            Fix("read.quote", "'", "if they are quotes"),
            Fix("read.quote", "", "if nothing in the file is quoted"),
        ]
        problem = f"a column's first cells are all in apostrophes, such as {shown(cell)}."
        headers.doubt(BadFile(problem, code="dialect", fixes=fixes))
    try:
        return TableReader(headers, header, sample, notes)
    except BadFile as error:
        unsplit = [dialect.delimiter not in line for line in data if line.strip()]
        if header and len(headers.wanted) > 1 and (len(header[1]) == 1 or sum(unsplit) * 2 >= len(unsplit) > 0):
            raise error.or_set(*NO_DELIMITER) from None
        raise


def _grids(block: Block, reader: TableReader, dialect: Dialect) -> Iterator[Grid]:
    if not block.text:
        return
    if grid := _parse_with_arrow(block, reader, dialect):
        yield grid
        return
    rows = dialect.rows(io.StringIO(block.text.decode(), newline=""), block.first_line, reader.notes.layout.misquoted)
    for batch in row_batches(rows, reader.width):
        for line, cells in batch:
            if len(cells) > limits.COLUMNS + 1:
                del cells[limits.COLUMNS + 1 :]
            if any("\n" in cell for cell in cells):
                reader.doubt_joined_rows(line, cells, dialect.delimiter)
        yield Grid.of(batch, reader.width)


def _parse_with_arrow(block: Block, reader: TableReader, dialect: Dialect) -> Grid | None:
    """The vectorised path. None if some row has another width."""
    if isinstance(dialect, FixedWidth):
        return dialect.grid(block) if len(dialect.widths) == reader.width else None
    if not (columns := split_columns(block, dialect, reader.width)):
        return None
    lines = pa.arange(block.first_line, block.first_line + len(columns[0]))
    if len(lines) != block.line_count:
        lines = _lines_with_breaks(columns, lines, reader, dialect)
    return Grid(values_of(columns, block, dialect), lines)


def _lines_with_breaks(columns: list[pa.Array], lines: pa.Array, reader: TableReader, dialect: Dialect) -> pa.Array:
    """Each record's first line, where cells hold line breaks."""
    breaks, delimiters = pa.repeat(0, len(lines)), pa.repeat(0, len(lines))
    for column in columns:
        line_feeds, returns, both = (pc.count_substring(column, end).fill_null(0) for end in ("\n", "\r", "\r\n"))
        breaks = pc.add(breaks, pc.subtract(pc.add(line_feeds, returns), both))
        delimiters = pc.add(delimiters, pc.count_substring(column, dialect.delimiter).fill_null(0))
    lines = pc.add(lines, pc.subtract(pc.cumulative_sum(breaks), breaks))
    as_wide = pc.and_(pc.greater(breaks, 0), pc.greater_equal(delimiters, pc.multiply(breaks, reader.width - 1)))
    for place in pc.indices_nonzero(as_wide).to_pylist():
        cells = [column[place].as_py() or "" for column in columns]
        reader.doubt_joined_rows(lines[place].as_py(), cells, dialect.delimiter)
    return lines


DELIMITED = Format(
    names=("csv", "tsv"),
    is_text=True,
    recognise=lambda start, name: True,
    read=lambda file, headers, notes: read_delimited(file.path, headers, notes),
    guess_headers=lambda file: delimited_headers(file.path, file.settings),
)
