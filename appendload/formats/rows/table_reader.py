"""From rows of cells (delimited text, or a sheet) to records: the header, blank rows, and rows of the wrong width."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import plain_name
from appendload.formats.cells import Cells
from appendload.formats.faults import ASK_SUPPLIER, BadFile, Fault, Notes
from appendload.formats.header import Headers
from appendload.formats.rows.declared_lines import DeclaredLines
from appendload.formats.rows.grid_rows import Grid, Row, filled_width, may_contain
from appendload.formats.rows.left_out import setting_for, shown_line
from appendload.formats.rows.lines import Contrast, TableColumns
from appendload.formats.rows.non_records import RecordFilter
from appendload.refusal import Fix

PAD = Fix("read.short_rows", "pad", "to fill short rows")


class TableReader:
    """Turns the rows of one table into records of the declared columns.

    `column_count` is the number of columns in the header. `width` is the usual number of cells in a row, which is
    greater if rows end in delimiters.
    """

    def __init__(
        self, headers: Headers, header: Row | None, sample: Iterable[list[str]], notes: Notes, sheet: str = ""
    ) -> None:
        self.contract, self.notes = headers.contract, notes
        if header:
            line, cells = header
            self.names = [cell.strip() for cell in cells[: filled_width(cells)]]
            self.places = headers.match(self.names, notes, line)
            self.column_count = len(self.names)
        else:
            self.names, self.places = [], {name: place for place, name in enumerate(headers.wanted)}
            self.column_count = len(self.places)
        fitting = Counter(len(cells) for cells in sample if 0 < filled_width(cells) <= self.column_count <= len(cells))
        # Accept trailing delimiters only as most rows have them. On one row alone, they can hide shifted cells.
        self.width = max(fitting, key=lambda width: (fitting[width], -width), default=self.column_count)
        self._widths = {self.width, self.column_count}
        min_width = self.column_count
        while not header and min_width > 1 and [*headers.wanted.values()][min_width - 1].optional:
            min_width -= 1
            self._widths.add(min_width)
        self._headers, self._columns = headers, TableColumns(self.contract, self.places, self.column_count)
        self.declared = DeclaredLines(headers, self._columns, notes)
        self._titles: Sequence[Row] = ()
        self._sheet, self._not_records = sheet, headers.not_records.get(sheet)
        notes.layout.names, notes.layout.places = self.names or list(self.places), self.places
        notes.layout.header_lines[sheet] = header[0] if header else 0

    def note_titles(self, above: Sequence[Row]) -> None:
        """Records the lines above the header. Raises `BadFile` if they look like records, as after sorting a sheet."""
        self._titles = above
        if titles := [line for line, cells in above if filled_width(cells)]:
            self.notes.detected["title_lines"] = titles
        columns, delimiter = self._columns, self.notes.detected.get("delimiter") or ","
        lines = (
            columns.line(0, line, [cell.strip() for cell in cells])
            for line, cells in above
            if not self.declared.is_expected(delimiter.join(cells))
        )
        full = [line for line in lines if len(line.filled) == columns.count > 1 and not line.cannot_be_a_record]
        full = [line for line in full if not line.cells[0].endswith(":")]  # As in "Account:,12345".
        if full and (0 in columns.typed or (columns.count > 2 and (columns.typed or len(full) > 2))):
            fix = setting_for(Contrast(full[0], []), False, self.notes)
            problem = f"the row {shown_line(full[0])} is above the header, but looks like data. {ASK_SUPPLIER}."
            self._headers.doubt(BadFile(problem, full[0].number, "doubtful_line", [fix]))

    def doubt_joined_rows(self, number: int, cells: list[str], delimiter: str) -> None:
        """Raises `BadFile` if each line of a record could be one by itself: two stray quotes may have joined them."""
        read = self.contract.read
        if read.multiline or read.escape or self.width < 2:  # A line break may have been written as an escape.
            return
        parts = [text.split(delimiter) for text in delimiter.join(cells).splitlines() if text.strip()]
        if len(parts) < 2 or any(len(part) != self.width for part in parts):
            return
        lines = [self._columns.line(0, number, [cell.strip() for cell in part]) for part in parts]
        is_prose = any(Contrast(line, [lines[0], lines[0]]).strays for line in lines)
        if not is_prose and not any(line.misfits for line in lines):
            problem = (
                f"a quoted cell spans lines that each look like a row, so stray quotes may join them. {ASK_SUPPLIER}."
            )
            fixes = [Fix("read.quote", "", "if it has no quoting"), Fix("read.multiline", True, "if it is one cell")]
            self._headers.doubt(BadFile(problem, number, "dialect", fixes))

    def records(self, grids: Iterable[Grid]) -> Iterator[Cells]:
        """The records of a table. Call it once, with all the table's grids in order, and keep its blank rows in them.

        It applies `read.footer` and `read.skip`, finds the trailer, and leaves out the other lines that are not data.
        """
        grids = map(self._without_repeated_headers, self.declared.grids(grids, self._titles))
        hints: dict[int, Fix] = {}
        if self.contract.read.footer == "":
            grids = (grid.without(grid.blank_places()) for grid in grids)
        elif self._not_records is not None:
            known = pa.array(self._not_records, pa.int64())
            grids = (grid.without(grid.blank_places()) for grid in grids)
            grids = (grid.without(pc.indices_nonzero(pc.is_in(grid.lines, known)).to_pylist()) for grid in grids)
        else:
            only_records = RecordFilter(self._headers, self._columns, bool(self.names), self.notes)
            grids, hints = only_records.grids(grids), only_records.hints
            self.notes.layout.not_records[self._sheet] = only_records.left_out
        for grid in grids:
            if len(grid.lines):
                cells = self._records(grid)
                cells.source, cells.hints = grid, hints
                yield cells

    def _without_repeated_headers(self, grid: Grid) -> Grid:
        return grid.without(self._repeated_headers(grid)) if len(grid.lines) else grid

    def _records(self, grid: Grid) -> Cells:
        broken = {fault.place: fault for fault in self._wrong_width(grid)}
        if misquoted := self.notes.layout.misquoted:
            for place in pc.indices_nonzero(pc.is_in(grid.lines, pa.array(list(misquoted), pa.int64()))).to_pylist():
                error = misquoted[grid.lines[place].as_py()]
                broken[place] = Fault(place, None, ",".join(grid.row(place)), error.problem, tuple(error.fixes))
        values = {name: grid.columns[place] for name, place in self.places.items()}
        native = {name: grid.native[place] for name, place in self.places.items()} if grid.native else {}
        if not broken:
            return Cells(values, grid.lines, native=native)
        readable = pa.array([None if place in broken else place for place in range(len(grid.lines))], pa.int64())
        return Cells(
            {name: texts.take(readable) for name, texts in values.items()},
            grid.lines,
            [broken[place] for place in sorted(broken)],
            {name: marks.take(readable).fill_null(False) for name, marks in native.items()},
        )

    def _wrong_width(self, grid: Grid) -> Iterator[Fault]:
        """A fault for each row that has too many or too few cells."""
        suspects = set(grid.uneven)
        for unnamed in grid.columns[self.column_count :]:
            suspects.update(pc.indices_nonzero(unnamed.is_valid()).to_pylist())
        for place in suspects:
            cells = grid.row(place)
            if not any(cells) or (len(cells) in self._widths and filled_width(cells) <= self.column_count):
                continue
            if len(cells) > self.column_count:
                count = max(filled_width(cells), len(cells) - self.width + self.column_count)
                reason = f"has {count} cells, not {self.column_count} (is there a delimiter in a cell without quotes?)"
                yield Fault(place, None, ",".join(cells), reason)
            elif self.contract.read.short_rows != "pad":
                fixes = PAD, Fix("read.skip", when="if it is not data")
                yield Fault(place, None, ",".join(cells), f"has {len(cells)} of {self.column_count} cells", fixes)

    def _repeated_headers(self, grid: Grid) -> set[int]:
        """Files joined end to end have their header again in the middle."""
        if len(self.names) < 2:
            return set()
        first = next(place for place, name in enumerate(self.names) if name)
        cases = (str.lower, str.upper, str.title, str.capitalize)
        spellings = {*filter(None, self.names), *(case(self.names[first]) for case in cases)}
        if not may_contain(grid.columns[first], spellings):
            return set()
        marked = pa.array([mark + name for name in spellings for mark in ("", "\ufeff")])
        repeats, names = set(), list(map(plain_name, self.names))
        for place in pc.indices_nonzero(pc.is_in(grid.columns[first], marked)).to_pylist():
            cells = [plain_name(cell.lstrip("\ufeff")) for cell in grid.row(place)[: self.column_count]]
            if cells == names:
                self.notes.warn("the header is there more than once; its repeats were skipped.")
                repeats.add(place)
            elif sorted(cells) == sorted(names):
                raise BadFile(
                    f"a second header has the columns in another order. {ASK_SUPPLIER}.", grid.lines[place].as_py()
                )
        return repeats
