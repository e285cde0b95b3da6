"""Reads CSV and other delimited text."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import median
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from appendload.load.faults import Notes
from appendload.load.read import limits
from appendload.load.read.blocks import Block, blocks
from appendload.load.read.cells import Cells, as_array, trimmed
from appendload.load.read.dialect import Dialect, find_header, too_long
from appendload.load.read.file_format import Format
from appendload.load.read.grid import Grid, Layout, filled_width
from appendload.load.read.header import Headers
from appendload.load.read.text_footer import end_of_data, without_footer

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


def delimited_headers(path: Path) -> list[str]:
    """Guesses the header: the first well-filled row, split by the delimiter that gives most rows one width."""
    with path.open("rb") as file:
        lines = [line for line in first_lines(file) if not re.match('"?sep=', line)]
    best: tuple[tuple[bool, int, int], list[str]] = ((False, 0, 0), [])
    for delimiter in ",;\t|":
        rows = [cells for _, cells in Dialect(delimiter, '"').rows(lines, 1) if filled_width(cells)]
        if rows:
            [(width, count)] = Counter(map(len, rows)).most_common(1)
            filled = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
            usual = median(filled)
            header = next(cells for cells, filled_count in zip(rows, filled, strict=True) if filled_count >= usual)
            fitting_rows = count if len(header) >= width - 1 else 0
            best = max(best, ((width > 1, fitting_rows, width), header))
    return best[1]


def read_delimited(path: Path, headers: Headers, notes: Notes) -> Iterator[Cells]:
    with path.open("rb") as file:
        lines = first_lines(file)
        dialect, header, above = find_header(lines, headers)
        notes.detected.update(format="csv", delimiter=dialect.delimiter)
        layout = Layout(headers, header, (cells for _, cells in dialect.rows(lines[above:], 1)), notes)
        if header:
            layout.note_titles([(at + 1, dialect.first_row([lines[at]])[0]) for at in range(header[0] - 1)])
        start = file.seek(len("".join(lines[:above]).encode()), io.SEEK_CUR)
        end = end_of_data(file, layout, dialect, above + 1)
        file.seek(start)
        for block in blocks(file, end, dialect, above + 1):
            if block.last and layout.contract.read.footer is None:
                block = without_footer(block, layout, dialect)
            yield from layout.records(_grids(block, layout, dialect))


def _grids(block: Block, layout: Layout, dialect: Dialect) -> Iterator[Grid]:
    if not block.text:
        return
    if block.strict and (grid := _parse_with_arrow(block, layout, dialect)):
        yield grid
        return
    rows = dialect.rows(io.StringIO(block.text.decode(), newline=""), block.first_line)
    while batch := list(islice(rows, limits.BATCH_CELLS // layout.width + 1)):
        for line, cells in batch:
            if len(cells) > limits.COLUMNS + 1:
                del cells[limits.COLUMNS + 1 :]
            _warn_if_merged(line, [cell for cell in cells if "\n" in cell], layout, dialect)
        yield Grid.of(batch, layout.width)


def _parse_with_arrow(block: Block, layout: Layout, dialect: Dialect) -> Grid | None:
    """The vectorised path. None if some row has another width."""
    names = [str(place) for place in range(layout.width)]
    # pyarrow drops a byte-order mark at the start of a block, which would make a block boundary matter.
    if block.text.startswith(codecs.BOM_UTF8):
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block.text),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block.text) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quote or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                default_column_type=pa.string(), null_values=[""], strings_can_be_null=True, check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = [as_array(column) for column in table.columns]
    lines = pa.arange(block.first_line, block.first_line + len(table))
    if len(table) != block.line_count:
        lines = _lines_with_breaks(columns, lines, layout, dialect)
    return Grid([trimmed(column, none_empty=True) for column in columns], lines)


def _lines_with_breaks(columns: list[pa.Array], lines: pa.Array, layout: Layout, dialect: Dialect) -> pa.Array:
    """Each record's first line, where cells hold line breaks."""
    breaks = pa.repeat(0, len(lines))
    suspects = []
    for column in columns:
        line_feeds, returns, both = (pc.count_substring(column, end).fill_null(0) for end in ("\n", "\r", "\r\n"))
        breaks = pc.add(breaks, pc.subtract(pc.add(line_feeds, returns), both))
        as_wide = pc.equal(pc.count_substring(column, dialect.delimiter), pc.multiply(line_feeds, layout.width - 1))
        if (place := pc.index(pc.and_(pc.greater(line_feeds, 0), as_wide), True).as_py()) >= 0:
            suspects.append((place, column[place].as_py()))
    lines = pc.add(lines, pc.subtract(pc.cumulative_sum(breaks), breaks))
    for place, cell in suspects:
        _warn_if_merged(lines[place].as_py(), [cell], layout, dialect)
    return lines


def _warn_if_merged(line: int, cells: list[str], layout: Layout, dialect: Dialect) -> None:
    """Warns of a cell that has a row's worth of delimiters per line: two stray quotes may have joined rows."""
    for cell in cells:
        if layout.width > 1 and cell.count(dialect.delimiter) == cell.count("\n") * (layout.width - 1):
            if "merged_line" not in layout.notes.detected:
                layout.notes.warn(
                    f"the quoted cell at line {line} spans lines that each look like a row. "
                    'If stray quotes joined them, ask for a corrected file or set read.quote = "".'
                )
            layout.notes.detected.setdefault("merged_line", line)


DELIMITED = Format(
    names=("csv", "tsv"),
    is_text=True,
    recognise=lambda start, name: True,
    read=lambda file, headers, notes: read_delimited(file.path, headers, notes),
    guess_headers=lambda file: delimited_headers(file.path),
)
