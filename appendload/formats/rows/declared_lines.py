"""The lines that the config says are not data: `read.footer`, `read.skip` and the trailers of `control`."""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats.faults import BadFile, Notes, Stated
from appendload.formats.header import Headers
from appendload.formats.rows.grid_rows import Grid, Row, filled_width
from appendload.formats.rows.lines import Shape, TableColumns
from appendload.refusal import Fix
from appendload.text import counted, shown

_MOST_TRAILERS = 10_000
_NOTED_LINES = 100


class DeclaredLines:
    """Applies the patterns to one table.

    A reader of text shows it each line as the file has it, and sets `by_reader`. For any other table, a row's line is
    its cells joined by commas.
    """

    def __init__(self, headers: Headers, columns: TableColumns, notes: Notes) -> None:
        contract = headers.contract
        read, controls = contract.read, contract.control.patterns if contract.control else {}
        self._headers, self._columns, self._notes = headers, columns, notes
        self._footer = re.compile(read.footer) if read.footer else None
        self._skip = re.compile(read.skip) if read.skip else None
        self._controls = {setting: re.compile(pattern) for setting, pattern in controls.items()}
        self.patterns = [pattern for pattern in (self._footer, self._skip, *self._controls.values()) if pattern]
        self.has_controls, self.by_reader = bool(controls), False
        self.lines = array("q")
        """The lines that are left out, in order."""
        self._below_footer = 0
        self._skipped, self._first_skipped = 0, ""
        notes.trailer.looked_for = True

    def read_controls(self, line: int, text: str, delimiter: str = ",") -> bool:
        """Keeps the figures that a line states. True if it has any."""
        matches = {setting: found for setting, pattern in self._controls.items() if (found := pattern.search(text))}
        for setting, found in matches.items():
            figures = self._notes.trailer.figures.setdefault(setting, [])
            if len(figures) >= _MOST_TRAILERS:
                raise BadFile(f"{setting} matches over {_MOST_TRAILERS:,} lines. Make it match only the trailer.", line)
            figures.append(Stated(line, (found[1] or "").rstrip(delimiter + " ").strip("\"' \t")))
        return bool(matches)

    def starts_footer(self, line: int, text: str) -> bool:
        if found := bool(self._footer and self._footer.search(text)):
            self._notes.detected["footer_line"] = self._below_footer = line
        return found

    def leaves_out(self, line: int, text: str, delimiter: str = ",") -> bool:
        """Whether a line above the footer is not data."""
        if self.read_controls(line, text, delimiter):
            kind = "trailer"
        elif text and self._skip and self._skip.search(text):
            kind, self._skipped = "skipped", self._skipped + 1
            self._first_skipped = self._first_skipped or f"line {line} {shown(text)}"
        else:
            return False
        noted = self._notes.detected.setdefault("left_out", {}).setdefault(kind, [])
        if len(noted) < _NOTED_LINES:
            noted.append(line)
        self.lines.append(line)
        return True

    def check_below_footer(self, below: Iterable[Row]) -> None:
        """Raises `BadFile` if whole records follow the footer's first line: the pattern may have matched one."""
        lines = (self._columns.line(0, number, [cell.strip() for cell in cells]) for number, cells in below)
        count = self._columns.count
        whole = list(takewhile(lambda line: len(line.filled) == count and not line.cannot_be_a_record, lines))
        # A few may be averages and the like, unless they have more than a label and figures.
        if len(whole) > 4 or any(sum(shape is not Shape.NUMBER for shape in line.shapes) > 1 for line in whole):
            problem = f"read.footer ends the data at line {self._below_footer}, but this line looks like data."
            fixes = [Fix("read.footer", when="to match only the footer"), Fix("read.skip", when="to match this too")]
            self._headers.doubt(BadFile(problem, whole[0].number, "doubtful_line", fixes))

    def is_expected(self, text: str) -> bool:
        """Whether some pattern matches a line, so that it is no surprise outside the table."""
        return any(pattern.search(text) for pattern in self.patterns)

    def grids(self, grids: Iterable[Grid], titles: Iterable[Row]) -> Iterator[Grid]:
        """The grids without the declared lines. `titles` are the rows above the header, which may state totals too."""
        for line, cells in titles if self.has_controls and not self.by_reader else ():
            self.read_controls(line, _joined(cells))
        rest = iter(grids)
        for grid in rest:
            if not self.patterns:
                yield grid
                continue
            if self.by_reader:
                yield self._without_lines(grid)
                continue
            # These go by place, since the rows of a web page may all be on one line.
            rows = _rows(grid)
            places: list[int] = []
            for place, (line, cells) in enumerate(rows):
                if self.starts_footer(line, text := _joined(cells)):
                    self.read_controls(line, text)
                    self._read_footer(chain(rows, chain.from_iterable(map(_rows, rest))))
                    yield grid.without([*places, *range(place, len(grid.lines))])
                    self._finish()
                    return
                if self.leaves_out(line, text):
                    places.append(place)
            yield grid.without(places)
        self._finish()

    def _finish(self) -> None:
        if self._skipped:
            self._notes.detected["skipped_lines"] = self._notes.detected.get("skipped_lines", 0) + self._skipped
            self._notes.warn(
                f"read.skip left out {counted(self._skipped, 'line')}, the first at {self._first_skipped}."
            )

    def _read_footer(self, below: Iterator[Row]) -> None:
        first = list(islice(below, 1000))
        self.check_below_footer(row for row in first if not self.is_expected(_joined(row[1])))
        for line, cells in chain(first, below) if self._controls else ():
            self.read_controls(line, _joined(cells))

    def _without_lines(self, grid: Grid) -> Grid:
        if not len(grid.lines):
            return grid
        first, last = grid.lines[0].as_py(), grid.lines[-1].as_py()
        lines = self.lines[bisect_left(self.lines, first) : bisect_right(self.lines, last)]
        if not lines:
            return grid
        return grid.without(pc.indices_nonzero(pc.is_in(grid.lines, pa.array(list(lines), pa.int64()))).to_pylist())


def _rows(grid: Grid) -> Iterator[Row]:
    return zip(grid.lines.to_pylist(), grid.rows(len(grid.lines)), strict=True)


def _joined(cells: list[str]) -> str:
    return ",".join(cells[: filled_width(cells)])
