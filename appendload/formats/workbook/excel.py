"""Reads the sheets of a workbook that have the declared columns."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, groupby, islice, repeat
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Column, Reading
from appendload.formats.cells import NULL_TEXT, Cells
from appendload.formats.faults import BadFile, Fault, Notes
from appendload.formats.file_format import Format
from appendload.formats.header import Headers
from appendload.formats.rows.grid_rows import Grid, Row, filled_width, row_batches
from appendload.formats.rows.table_reader import TableReader
from appendload.formats.workbook.grand_total import refusing_grand_total
from appendload.formats.workbook.sheet_choice import SheetToRead, choose_sheets, sheets_named
from appendload.formats.workbook.sheet_header import likely_header
from appendload.formats.workbook.sheet_shape import filled_count, is_figure, top_rows
from appendload.formats.workbook.sheet_text import UNUSABLE_PREFIX, NativeText, cell_text
from appendload.formats.workbook.workbooks import Sheet, sheets
from appendload.text import shown, some


def excel_headers(path: Path, kind: str, read: Reading) -> list[str]:
    """The likely header of the largest table, among the visible sheets or those that `read.sheet` names."""
    with sheets(path, kind) as found:
        named = [sheet for sheet in found if sheet.visible] if read.sheet is None else sheets_named(found, read.sheet)
        tables = [(likely_header(top, read), top) for top in map(top_rows, named)]
    return max(tables, key=lambda table: _size(*table), default=([], []))[0]


def _size(header: list[str], top: list[Row]) -> tuple[bool, int]:
    """An index or a cover may be as wide as the table, but has fewer figures."""
    return filled_count(header) > 1, sum(1 + 2 * is_figure(cell) for _, cells in top for cell in cells if cell)


def _without_blank_runs(rows: Iterator[Row]) -> Iterator[Row]:
    """Keeps one blank row of each run. A sheet may have a million."""
    for is_filled, run in groupby(rows, lambda row: filled_width(row[1]) > 0):
        yield from islice(run, None if is_filled else 1)


def _are_native(column: tuple[str, ...]) -> pa.Array:
    if len(kinds := set(map(type, column))) == 1:
        return pa.repeat(NativeText in kinds, len(column))
    return pa.array([type(cell) is NativeText for cell in column], pa.bool_())


def _grids(rows: Iterator[Row], width: int) -> Iterator[Grid]:
    for batch in row_batches(rows, width):
        grid, columns = Grid.of(batch, width), zip(*(cells for _, cells in batch), strict=False)
        grid.native = [_are_native(column) for column in islice(columns, width)]
        yield grid


def _with_faults(cells: Cells) -> Cells:
    """Replaces each unusable cell with a null and a fault."""
    for name, texts in cells.values.items():
        unusable = pc.starts_with(texts, UNUSABLE_PREFIX).fill_null(False)
        for place in pc.indices_nonzero(unusable).to_pylist():
            shows, _, reason = texts[place].as_py()[1:].partition(UNUSABLE_PREFIX)
            cells.faults.append(Fault(place, name, shows, reason))
        cells.values[name] = pc.if_else(unusable, NULL_TEXT, texts)
    return cells


def read_excel(path: Path, kind: str, headers: Headers, notes: Notes) -> Iterator[Cells]:
    with sheets(path, kind) as found:
        chosen = choose_sheets(found, headers, notes)
        notes.detected.update({"format": kind, "sheet": some((table.sheet.name for table in chosen), 20)})
        batches = _read_sheets(chosen, headers, notes)
        yield from refusing_grand_total(batches, headers, "sheet") if len(chosen) > 1 else batches


def _read_sheets(chosen: list[SheetToRead], headers: Headers, notes: Notes) -> Iterator[Cells]:
    for table in chosen:
        within = f"in sheet {shown(table.sheet.name)}, " if len(chosen) > 1 else ""
        try:
            for cells in _read_sheet(table, headers, replace(notes, prefix=notes.prefix + within)):
                cells.sheet = table.sheet.name
                yield cells
        except BadFile as error:
            raise error.within(within) from None


def _kind_of_text(column: Column, sheet: Sheet) -> str:
    if column.epoch_format == "excel":
        return "excel1904" if sheet.counts_from_1904 else column.kind
    return "epoch" if column.epoch_format else column.kind


def _read_sheet(chosen: SheetToRead, headers: Headers, notes: Notes) -> Iterator[Cells]:
    sheet, header, top = chosen
    reader = TableReader(headers, header, (), notes, sheet.name)
    kinds = {place: _kind_of_text(headers.wanted[name], sheet) for name, place in reader.places.items()}

    in_order = [kinds.get(place, "string") for place in range(reader.width)]

    def as_texts(values: list[Any]) -> list[str]:
        cells = list(map(cell_text, values, chain(in_order, repeat("string"))))
        if len(cells) == reader.width:
            return cells
        return list(islice(chain(cells, [""] * reader.width), max(reader.width, filled_width(cells))))

    rows = ((line, as_texts(values)) for line, values in enumerate(sheet.rows(), 1))
    reader.note_titles(list(islice(rows, top))[:-1])
    yield from map(_with_faults, reader.records(_grids(_without_blank_runs(rows), reader.width)))


# Either name in `read.format` allows either kind of workbook. The content decides which it is.
XLSX = Format(
    names=("xlsx", "xls"),
    is_text=False,
    recognise=lambda start, name: start.startswith(b"PK\x03\x04"),
    read=lambda file, headers, notes: read_excel(file.path, "xlsx", headers, notes),
    guess_headers=lambda file: excel_headers(file.path, "xlsx", file.settings),
)
XLS = Format(
    names=("xls", "xlsx"),
    is_text=False,
    recognise=lambda start, name: start.startswith(b"\xd0\xcf\x11\xe0"),
    read=lambda file, headers, notes: read_excel(file.path, "xls", headers, notes),
    guess_headers=lambda file: excel_headers(file.path, "xls", file.settings),
)
