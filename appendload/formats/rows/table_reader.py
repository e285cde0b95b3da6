"""From rows of cells (delimited text, or a sheet) to records: the header, blank rows, and rows of the wrong width."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats.cells import Cells
from appendload.formats.faults import ASK_SUPPLIER, BadFile, Fault, Notes
from appendload.formats.header import Headers
from appendload.formats.rows.declared_lines import DeclaredLines
from appendload.formats.rows.grid_rows import Grid, Row, filled_width, may_contain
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
        self.declared = DeclaredLines(self.contract, self.column_count, notes)
        self._titles: Sequence[Row] = ()
        self._sheet, self._not_records = sheet, headers.not_records.get(sheet)
        notes.layout.names, notes.layout.places = self.names or list(self.places), self.places
        notes.layout.header_lines[sheet] = header[0] if header else 0

    def note_titles(self, above: Sequence[Row]) -> None:
        """Records the lines above the header, and warns of any that looks like data."""
        self._titles = above
        for line, cells in above:
            if sum(bool(cell.strip()) for cell in cells) >= self.column_count > 1:
                self.notes.warn(f"line {line} is as wide as the table, but above the header, so it was not loaded.")
        if titles := [line for line, cells in above if filled_width(cells)]:
            self.notes.detected["title_lines"] = titles

    def records(self, grids: Iterable[Grid]) -> Iterator[Cells]:
        """The records of a table. Call it once, with all the table's grids in order, and keep its blank rows in them.

        It applies `read.footer` and `read.skip`, finds the trailer, and leaves out the other lines that are not data.
        """
        grids = map(self._without_repeated_headers, self.declared.grids(grids, self._titles))
        bad_rows: dict[int, str] = {}
        if self.contract.read.footer == "":
            grids = (grid.without(grid.blank_places()) for grid in grids)
        elif self._not_records is not None:
            known = pa.array(self._not_records, pa.int64())
            grids = (grid.without(grid.blank_places()) for grid in grids)
            grids = (grid.without(pc.indices_nonzero(pc.is_in(grid.lines, known)).to_pylist()) for grid in grids)
        else:
            only_records = RecordFilter(self.contract, self.places, self.names, self.column_count, self.notes)
            grids, bad_rows = only_records.grids(grids), only_records.bad_rows
            self.notes.layout.not_records[self._sheet] = only_records.dropped_lines
        for grid in grids:
            if len(grid.lines):
                cells = self._records(grid, bad_rows)
                cells.source = grid
                yield cells

    def _without_repeated_headers(self, grid: Grid) -> Grid:
        return grid.without(self._repeated_headers(grid)) if len(grid.lines) else grid

    def _records(self, grid: Grid, bad_rows: dict[int, str]) -> Cells:
        broken = {fault.place: fault for fault in self._wrong_width(grid)}
        for line in list(bad_rows):
            if (place := pc.index(grid.lines, line).as_py()) >= 0:
                broken[place] = Fault(place, None, ",".join(grid.row(place)), bad_rows.pop(line))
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
        if not may_contain(grid.columns[first], filter(None, self.names)):
            return set()
        spellings = pa.array([mark + name for name in self.names if name for mark in ("", "\ufeff")])
        repeats = set()
        for place in pc.indices_nonzero(pc.is_in(grid.columns[first], spellings)).to_pylist():
            cells = [cell.lstrip("\ufeff") for cell in grid.row(place)[: self.column_count]]
            if cells == self.names:
                self.notes.warn("the header is there more than once; its repeats were skipped.")
                repeats.add(place)
            elif sorted(cells) == sorted(self.names):
                raise BadFile(
                    f"a second header has the columns in another order. {ASK_SUPPLIER}.", grid.lines[place].as_py()
                )
        return repeats
