"""Reads a table that has a column for each period as one that has a row for each of those cells."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Contract
from appendload.config.reading import Unpivot
from appendload.formats.cells import Cells
from appendload.formats.faults import ASK_SUPPLIER, BadFile, Fault, Notes
from appendload.formats.header import Headers
from appendload.formats.nested.json_fields import field_paths
from appendload.formats.nested.json_records import NotJson
from appendload.formats.nested.json_stream import TimeText
from appendload.formats.periods import totals_among
from appendload.formats.rows.grid_rows import Grid
from appendload.formats.workbook.sheet_text import UNUSABLE_PREFIX
from appendload.refusal import Fix
from appendload.text import shown, some

Read = Callable[[Headers, Notes], Iterator[Cells]]
_DATE_CELL = re.compile(r"\d{4}-\d\d-\d\d\b.*")  # As a workbook's reader spells a date.


class _HeadersSeen(Headers):
    """Gathers the headers that are no declared column's."""

    def __init__(self, contract: Contract) -> None:
        super().__init__(contract)
        self.others: dict[str, None] = {}
        self.twice: set[str] = set()
        self.overlooks_doubts = True

    def check(
        self, found: Sequence[str], headers: Sequence[str], extra: Sequence[str], notes: Notes, line: int | None = None
    ) -> None:
        super().check(found or [""], headers, [], notes, line)
        self.twice |= {header for header, count in Counter(extra).items() if count > 1}
        self.others |= dict.fromkeys(header.strip() for header in extra)


def _leave_out(unpivot: Unpivot, header: str) -> Fix:
    pattern = "|".join(filter(None, (unpivot.skip, re.escape(header) or "^$")))
    return Fix("read.unpivot.skip", pattern, "to leave that column out")


def bad_header(unpivot: Unpivot, header: str, reason: str, fixes: Sequence[Fix] = ()) -> BadFile:
    problem = f"its header {shown(header)} is taken for a value of {unpivot.names}, but {reason}."
    return BadFile(
        problem, None, "extra_column", [*fixes, _leave_out(unpivot, header), Fix("columns", when="to declare it")]
    )


def _with_columns(contract: Contract, columns: dict[str, Any], **read: object) -> Contract:
    return contract.changed(
        columns=columns,
        key=tuple(name for name in contract.key if name in columns),
        extra_columns="ignore",
        read=contract.read.model_copy(update={"unpivot": None, **read}),
    )


def unpivoted(read: Read, unpivot: Unpivot, headers: Headers, notes: Notes) -> Iterator[Cells]:
    """The file is read twice: for its headers, and then with a column declared for each."""
    contract, pair = headers.contract, {unpivot.names, unpivot.values}
    kept = {name: column for name, column in headers.wanted.items() if name not in pair}
    survey = _HeadersSeen(_with_columns(contract, kept, footer=""))
    has_rows = sum(1 for _ in read(survey, Notes())) > 0
    is_long = pair <= set().union(*map(headers.columns_for, survey.others))
    if is_long or not (has_rows or survey.others):
        for cells in read(headers, notes):
            _refuse_rows_to_skip(cells, unpivot, headers)
            yield cells
        return
    periods = _periods(list(survey.others), unpivot, contract, headers)
    if twice := survey.twice.intersection(periods):
        raise BadFile(f"it has the header {shown(min(twice))} twice. {ASK_SUPPLIER}.", code="ambiguous_column")
    of_a_period = contract.columns[unpivot.values].model_copy(update={"aliases": (), "optional": True})
    wide = Headers(_with_columns(contract, kept | dict.fromkeys(periods, of_a_period)))
    wide.overlooks_doubts = headers.overlooks_doubts
    for cells in read(wide, notes):
        _refuse_cells_with_no_header(cells, unpivot, headers, notes)
        if there := [period for period in periods if period in cells.values]:
            yield _lengthened(cells, there, unpivot, notes, headers.wants_undeclared)
    if absent := [name for name in notes.detected.pop("absent_columns", []) if name in kept]:
        notes.detected["absent_columns"] = absent
    notes.detected.pop("extra_columns", None)


def _periods(others: list[str], unpivot: Unpivot, contract: Contract, headers: Headers) -> list[str]:
    periods = [header for header in others if not (unpivot.skip and re.fullmatch(unpivot.skip, header))]
    if not periods:
        left_out = f", but for {some(map(shown, others))}, which read.unpivot.skip leaves out" if others else ""
        raise BadFile(f"it has no column to unpivot{left_out}. {ASK_SUPPLIER}.", code="missing_column")
    is_text, totals = contract.columns[unpivot.names].kind == "string", totals_among(periods)
    for header in periods:
        if header.startswith(UNUSABLE_PREFIX):
            raise BadFile(f"a header {header.rpartition(UNUSABLE_PREFIX)[2]}. {ASK_SUPPLIER}.", code="missing_column")
        if not is_text and not re.search("[0-9]", header):  # It might be read as null.
            headers.doubt(bad_header(unpivot, header, "has no digit"))
        if header in totals and not (unpivot.keep and re.fullmatch(unpivot.keep, header)):
            keep = Fix("read.unpivot.keep", re.escape(header), "if it is not")
            problem = f"its column {shown(header)} looks like a total of the others, which would count twice."
            headers.doubt(BadFile(problem, None, "ambiguous_column", [_leave_out(unpivot, header), keep]))
    return periods


def _refuse_rows_to_skip(long: Cells, unpivot: Unpivot, headers: Headers) -> None:
    """An erasure has stored a row for each cell, and `skip` may have been set since."""
    if unpivot.skip and unpivot.names in long.values:
        for period in long.values[unpivot.names].cast(pa.string()).unique().drop_null().to_pylist():
            if re.fullmatch(unpivot.skip, period):
                problem = f"it has rows for {shown(period)}, and read.unpivot.skip can leave out only a column."
                headers.doubt(BadFile(f"{problem} {ASK_SUPPLIER}.", code="extra_column"))


def _refuse_cells_with_no_header(cells: Cells, unpivot: Unpivot, headers: Headers, notes: Notes) -> None:
    if isinstance(cells.source, Grid) and not (unpivot.skip and re.fullmatch(unpivot.skip, "")):
        for place, (name, column) in enumerate(zip(notes.layout.names, cells.source.columns, strict=False), 1):
            if not name and column.null_count < len(column):
                problem = f"its column {place} has values and no header."
                headers.doubt(BadFile(problem, None, "extra_column", [_leave_out(unpivot, "")]))


def crossed(rows: int, periods: int, places: pa.Array | None = None) -> tuple[pa.Array, pa.Array, pa.Array]:
    """For each cell, or those at `places`, row by row: its row, its period, and its place if columns are end to end."""
    places = pa.arange(0, rows * periods) if places is None else places
    row = pc.divide(places, periods)
    period = pc.subtract(places, pc.multiply(row, periods))
    return row, period, pc.add(pc.multiply(period, rows), row)


def _cells_there(wide: Cells, periods: list[str]) -> list[int] | None:
    """None for all of them. In JSON and the like, a record says nothing of a period for which it has no field."""
    if isinstance(wide.source, Grid | pa.Table):
        return None
    faulty = {fault.place for fault in wide.faults}
    fields = ({path.strip() for path in field_paths(record)} for record in wide.source)
    return [
        row * len(periods) + at
        for row, own in enumerate(fields)
        for at, period in enumerate(periods)
        if period in own or row in faulty
    ]


def _lengthened(wide: Cells, periods: list[str], unpivot: Unpivot, notes: Notes, with_source: bool) -> Cells:
    """The cells of each row follow one another, and share its line."""
    height, width = len(wide.lines), len(periods)
    there = _cells_there(wide, periods)
    row, column, cell = crossed(height, width, None if there is None else pa.array(there, pa.int64()))

    parts = [wide.values[period] for period in periods]
    marks = [
        wide.native.get(period, pa.repeat(part.type != pa.string(), height))
        for period, part in zip(periods, parts, strict=True)
    ]
    if len({part.type for part in parts}) > 1:
        parts = [part.cast(pa.string()) for part in parts]
    is_workbook = notes.detected.get("format") in ("xlsx", "xls")
    values = {name: texts.take(row) for name, texts in wide.values.items() if name not in periods}
    values |= {unpivot.names: pa.array(periods).take(column), unpivot.values: pa.concat_arrays(parts).take(cell)}
    native = {name: mark.take(row) for name, mark in wide.native.items() if name not in periods}
    native[unpivot.values] = pa.concat_arrays(marks).take(cell)
    native[unpivot.names] = pa.array([is_workbook and bool(_DATE_CELL.fullmatch(name)) for name in periods]).take(
        column
    )

    faults = [
        fault._replace(
            place=bisect_left(there or range(height * width), fault.place * width + at),
            column=unpivot.values if fault.column == period else fault.column,
        )
        for fault in wide.faults
        for at, period in enumerate(periods)
        if fault.column == period or fault.column not in periods
    ]
    long = Cells(values, wide.lines.take(row), faults, native, wide.sheet, hints=wide.hints)
    long.source = _as_records(long, faults) if with_source else None
    return long


def _as_records(long: Cells, faults: list[Fault]) -> list[Any]:
    """An erasure stores what stays of the file in this form."""
    columns = {}
    for name, values in long.values.items():
        texts = values.cast(pa.string()).to_pylist()
        marks = long.native[name].to_pylist() if name in long.native else [values.type != pa.string()] * len(texts)
        columns[name] = [TimeText(text) if text and mark else text for text, mark in zip(texts, marks, strict=True)]
    records: list[Any] = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for fault in faults:
        records[fault.place] = NotJson(fault.value or "", fault.reason)
    return records
