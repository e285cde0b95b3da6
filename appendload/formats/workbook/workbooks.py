"""Opens xlsx and xls workbooks as sheets of plain Python values."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from appendload.errors import UsageError
from appendload.formats import limits
from appendload.formats.faults import ASK_SUPPLIER, BadFile
from appendload.formats.workbook.cell_values import UnusableCell, error_cell, shown_with_zeros

warnings.filterwarnings("ignore", module="openpyxl")  # Of styles and extensions that it does not keep.
_FORMULA_WITHOUT_RESULT = re.compile(
    rb"<(?:\w+:)?c ([^>]*)><(?:\w+:)?f\b[^>]*(?:/>|>[^<]*</(?:\w+:)?f>)(?:<v ?/>|<v></v>)?</(?:\w+:)?c>"
)
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})([0-9]+):[A-Z]+(?!\2")([0-9]+)"')


@dataclass(eq=False)
class Sheet:
    name: str
    visible: bool
    rows: Callable[[], Iterator[list[Any]]]
    merged: set[tuple[int, int, int]] = field(default_factory=set)
    """Each cell that is merged across rows: its first and last line, and its place. Known once `rows` has begun."""
    counts_from_1904: bool = False
    without_result: set[str] | None = None
    """The cells whose formula has no saved result. Known once `rows` has begun."""


@contextmanager
def _library_errors() -> Iterator[None]:
    """Turns errors from openpyxl and xlrd into ours. Both can raise nearly anything on a damaged file."""
    try:
        yield
    except ImportError:
        raise UsageError('Reading Excel needs the extra "excel": pip install ".[excel]" in the clone.') from None
    except (BadFile, MemoryError):
        raise
    except Exception as error:
        raise BadFile(
            f"the workbook is damaged, encrypted or not Excel's ({str(error)[:100]}). {ASK_SUPPLIER}."
        ) from None


def _scan(worksheet: Any, sheet: Sheet) -> set[str]:
    """Fills `sheet.merged`, and returns the cells whose formula has no saved result. Streaming openpyxl has neither."""
    from openpyxl.utils import column_index_from_string

    without_result, text = set(), b""
    with worksheet._get_source() as source:
        while block := source.read(1 << 20):
            text = text[-10_000:] + block
            for found in _FORMULA_WITHOUT_RESULT.finditer(text) if b"<f" in text or b":f" in text else ():
                if b't="str"' not in found[1] and (place := re.search(rb'\br="(\w+)"', found[1])):
                    without_result.add(place[1].decode())
            for left, top, bottom in _MERGED.findall(text):
                sheet.merged.add((int(top), int(bottom), column_index_from_string(left.decode()) - 1))
    return without_result


def _xlsx_rows(worksheet: Any, sheet: Sheet) -> Iterator[list[Any]]:
    from appendload.formats.workbook.xlsx_package import text_cell
    from appendload.formats.workbook.xlsx_plain import NotPlain, plain_rows

    def value(cell: Any) -> Any:
        if cell.value is None:
            missing = without_result and getattr(cell, "coordinate", None) in without_result
            return UnusableCell("=", "is a formula that was saved without its result") if missing else None
        if cell.data_type == "e":
            return error_cell(cell.value)
        if cell.data_type == "s":
            return text_cell(cell.value)
        return shown_with_zeros(cell.value, cell.number_format) if cell.data_type == "n" else cell.value

    with _library_errors():
        if sheet.without_result is None:
            sheet.without_result = _scan(worksheet, sheet)
        without_result, done = sheet.without_result, 0
        with suppress(NotPlain):
            if not without_result:
                for values in plain_rows(worksheet):
                    yield values
                    done += 1
                return
        for row in islice(worksheet.iter_rows(), done, None):
            yield [value(cell) for cell in row]


def _xls_rows(book: Any, index: int, sheet: Sheet) -> Iterator[list[Any]]:
    import xlrd

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return moment.time() if cell.value < 1 else moment
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return error_cell(xlrd.error_text_from_code[cell.value])
        if cell.ctype == xlrd.XL_CELL_NUMBER:
            style = book.format_map.get(book.xf_list[cell.xf_index].format_key)
            return shown_with_zeros(cell.value, (style and style.format_str) or "")
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value

    with _library_errors():
        found = book.sheet_by_index(index)
        sheet.merged |= {(top + 1, end, left) for top, end, left, _ in found.merged_cells if end - top > 1}
        for row in found.get_rows():
            yield [value(cell) for cell in row]


def _filled_down(rows: Callable[[], Iterator[list[Any]]], sheet: Sheet) -> Iterator[list[Any]]:
    """A merged cell gives its value to each of its rows, but for one that has nothing else: that is only height."""
    ahead: list[tuple[int, int, int]] = []
    values: dict[int, tuple[int, Any]] = {}  # By place, the last line and the value.
    for line, row in enumerate(rows(), 1):
        ahead = sorted(sheet.merged, reverse=True) if line == 1 else ahead
        values = {place: merged for place, merged in values.items() if merged[0] >= line}
        if values and any(value not in (None, "") for value in row):
            row = row + [None] * (max(values) + 1 - len(row))
            for place, (_, value) in values.items():
                row[place] = value
        while ahead and ahead[-1][0] <= line:
            _, last, place = ahead.pop()
            values[place] = last, row[place] if place < len(row) else None
        yield row


@contextmanager
def sheets(path: Path, kind: str) -> Iterator[list[Sheet]]:
    found = []
    with path.open("rb") as file:
        with _library_errors():
            # These parts are held in memory whole.
            in_memory = path.stat().st_size
            if kind == "xlsx":
                in_memory = sum(
                    part.file_size for part in zipfile.ZipFile(file).infolist() if "sheets/" not in part.filename
                )
            if in_memory > limits.WORKBOOK_BYTES:
                raise BadFile(
                    f"the workbook is over the limit of {limits.WORKBOOK_BYTES >> 20} MB. Ask for CSV instead.",
                    code="limit",
                )
            if kind == "xlsx":
                from appendload.formats.workbook.xlsx_package import open_xlsx, unescaped

                workbook = open_xlsx(file)
                for worksheet in workbook.worksheets:
                    sheet = Sheet(unescaped(worksheet.title), worksheet.sheet_state == "visible", lambda: iter(()))
                    sheet.counts_from_1904 = workbook.epoch.year == 1904
                    found.append(sheet)
                    sheet.rows = partial(_filled_down, partial(_xlsx_rows, worksheet, sheet), sheet)
            else:
                import xlrd

                book = xlrd.open_workbook(file_contents=file.read(), formatting_info=True, logfile=io.StringIO())
                for index, tab in enumerate(book.sheets()):
                    sheet = Sheet(tab.name, not tab.visibility, lambda: iter(()), counts_from_1904=book.datemode == 1)
                    found.append(sheet)
                    sheet.rows = partial(_filled_down, partial(_xls_rows, book, index, sheet), sheet)
        yield found
