"""Reads the sheet of a workbook that has the declared columns."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from datetime import date, datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from appendload.load.faults import BadFile, Fault, Notes
from appendload.load.read import limits
from appendload.load.read.cells import NULL_TEXT, Cells
from appendload.load.read.file_format import Format
from appendload.load.read.footer import MAX_FOOTER_LINES, footer_start, note_declared_footer
from appendload.load.read.grid import Grid, Layout, Row, filled_width
from appendload.load.read.header import Headers
from appendload.load.read.workbooks import Sheet, UnusableCell, ZeroPaddedInt, sheets
from appendload.text import shown, some

_UNUSABLE_PREFIX = "\0"  # Starts the text of an unusable cell. XML cannot hold it.


class _NativeText(str):
    """Text that stands for a real number or date."""


def _text(value: Any, kind: str = "string") -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime) and value.time() == time.min:
        value = value.date()
    if isinstance(value, date | time):
        return _NativeText(value)
    if isinstance(value, int | float) and kind != "float":
        if abs(value) >= 10**15 and (isinstance(value, float) or value % 10 == 0):
            value = UnusableCell(str(value), "has lost digits, since a spreadsheet keeps 15 (it must be sent as text)")
        else:
            # A spreadsheet shows 15 digits. The rest of 0.1 + 0.2 is noise of its arithmetic.
            digits = f"{value:.15g}" if isinstance(value, float) else str(int(value))
            return _NativeText(digits.zfill(value.digits) if isinstance(value, ZeroPaddedInt) else digits)
    return (
        f"{_UNUSABLE_PREFIX}{value.shows}{_UNUSABLE_PREFIX}{value.reason}"
        if isinstance(value, UnusableCell)
        else _NativeText(value)
    )


def _header(sheet: Sheet, score: Callable[[list[str]], int]) -> Row:
    """The top row with the best score or, if none scores, the widest."""
    top = [(line, list(map(_text, row))) for line, row in enumerate(islice(sheet.rows(), limits.LINES_ABOVE_HEADER), 1)]
    best = max(top, key=lambda row: score(row[1]), default=(1, []))
    return best if score(best[1]) else max(top, key=lambda row: filled_width(row[1]), default=best)


def excel_headers(path: Path, kind: str) -> list[str]:
    with sheets(path, kind) as found:
        headers = [_header(sheet, lambda cells: sum(map(bool, cells)))[1] for sheet in found if sheet.visible]
    return max(headers, key=filled_width, default=[])


def _choose_sheet(found: list[Sheet], headers: Headers) -> Sheet:
    wanted = headers.contract.read.sheet
    if wanted is not None:
        for number, sheet in enumerate(found, 1):
            if wanted in (number, sheet.name):
                return sheet
        raise BadFile(
            f"it has no sheet {shown(wanted)}, only {some(shown(one.name) for one in found)}. Set read.sheet."
        )
    fitting = [sheet for sheet in found if sheet.visible]
    if len(fitting) > 1 and headers.contract.read.header:
        required = {name for name, column in headers.wanted.items() if not column.optional}
        named = [set().union(*map(headers.columns_for, _header(sheet, headers.score)[1])) for sheet in fitting]
        complete = [sheet for sheet, names in zip(fitting, named, strict=True) if names and required <= names]
        fitting = complete or [fitting[named.index(max(named, key=len))]]
    if len(fitting) != 1:
        raise BadFile(
            f"the table could be on sheet {some(shown(one.name) for one in fitting or found)}. Set read.sheet."
        )
    return fitting[0]


def _data_rows(rows: Iterator[Row], layout: Layout) -> Iterator[Row]:
    """Yields the rows above the footer. The last few are held back until it is known whether they are a footer."""
    pattern, tail = layout.contract.read.footer, deque[Row]()
    for line, cells in rows:
        if pattern and re.search(pattern, ",".join(cells[: filled_width(cells)])):
            note_declared_footer(layout, line, list(islice(rows, 1000)))
            break
        if filled_width(cells) or (tail and filled_width(tail[-1][1])):
            tail.append((line, cells))
        if len(tail) > MAX_FOOTER_LINES:
            yield tail.popleft()
    start = footer_start(layout, list(tail)) if pattern is None else None
    yield from (row for row in tail if start is None or row[0] < start)


def _grids(rows: Iterator[Row], width: int) -> Iterator[Grid]:
    while batch := list(islice(rows, limits.BATCH_CELLS // width + 1)):
        grid = Grid.of(batch, width)
        grid.native = [pa.array([type(cells[place]) is _NativeText for _, cells in batch]) for place in range(width)]
        yield grid


def _with_faults(cells: Cells) -> Cells:
    """Replaces each unusable cell with a null and a fault."""
    for name, texts in cells.values.items():
        unusable = pc.starts_with(texts, _UNUSABLE_PREFIX).fill_null(False)
        for place in pc.indices_nonzero(unusable).to_pylist():
            shows, _, reason = texts[place].as_py()[1:].partition(_UNUSABLE_PREFIX)
            cells.faults.append(Fault(place, name, shows, reason))
        cells.values[name] = pc.if_else(unusable, NULL_TEXT, texts)
    return cells


def read_excel(path: Path, kind: str, headers: Headers, notes: Notes) -> Iterator[Cells]:
    with sheets(path, kind) as found:
        sheet = _choose_sheet(found, headers)
        notes.detected.update(format=kind, sheet=sheet.name)
        header = _header(sheet, headers.score) if headers.contract.read.header else None
        layout, top = Layout(headers, header, (), notes), header[0] if header else 0
        kinds = {place: headers.wanted[name].kind for name, place in layout.places.items()}

        def as_texts(values: list[Any]) -> list[str]:
            cells = [_text(value, kinds.get(place, "string")) for place, value in enumerate(values)]
            return list(islice(chain(cells, [""] * layout.width), max(layout.width, filled_width(cells))))

        rows = ((line, as_texts(values)) for line, values in enumerate(sheet.rows(), 1))
        layout.note_titles(list(islice(rows, top))[:-1])
        yield from map(_with_faults, layout.records(_grids(_data_rows(rows, layout), layout.width)))
        if merged := [cells for cells, line in sheet.merged.items() if line > top]:
            notes.warn(f"cells are merged across rows ({some(merged, 3)}), and only the first row gets the value.")


# Either name in `read.format` allows either kind of workbook. The content decides which it is.
XLSX = Format(
    names=("xlsx", "xls"),
    is_text=False,
    recognise=lambda start, name: start.startswith(b"PK\x03\x04"),
    read=lambda file, headers, notes: read_excel(file.path, "xlsx", headers, notes),
    guess_headers=lambda file: excel_headers(file.path, "xlsx"),
)
XLS = Format(
    names=("xls", "xlsx"),
    is_text=False,
    recognise=lambda start, name: start.startswith(b"\xd0\xcf\x11\xe0"),
    read=lambda file, headers, notes: read_excel(file.path, "xls", headers, notes),
    guess_headers=lambda file: excel_headers(file.path, "xls"),
)
