"""From rows of cells (delimited text, or a sheet) to records: the header, blank rows, and rows of the wrong width."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from appendload.load.faults import ASK_SUPPLIER, BadFile, Fault, Notes
from appendload.load.read.cells import Cells, bytes_of, trimmed
from appendload.load.read.header import Headers

Row = tuple[int, list[str]]  # A line number and its cells.


@dataclass
class Grid:
    """Trimmed columns of equal length. A row of another width is also kept whole in `uneven`, by its place."""

    columns: list[pa.Array]
    lines: pa.Array
    uneven: dict[int, list[str]] = field(default_factory=dict)
    native: list[pa.Array] | None = None

    @classmethod
    def of(cls, rows: Sequence[Row], width: int) -> "Grid":
        uneven = {place: cells for place, (_, cells) in enumerate(rows) if len(cells) != width}
        padded = (cells if len(cells) == width else (cells + [""] * width)[:width] for _, cells in rows)
        columns = [trimmed(pa.array(column, pa.string())) for column in zip(*padded, strict=True)]
        return cls(columns, pa.array([line for line, _ in rows], pa.int64()), uneven)

    def row(self, place: int) -> list[str]:
        if place in self.uneven:
            return [cell.strip() for cell in self.uneven[place]]
        return [column[place].as_py() or "" for column in self.columns]


def filled_width(cells: Sequence[str]) -> int:
    """The width without trailing empty cells."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


class Layout:
    """Maps the cells of a row to the declared columns.

    `column_count` is the number of columns in the header. `width` is the usual number of cells in a row, which is
    greater if rows end in delimiters.
    """

    def __init__(self, headers: Headers, header: Row | None, sample: Iterable[list[str]], notes: Notes) -> None:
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

    def note_titles(self, above: Sequence[Row]) -> None:
        """Records the lines above the header, and warns of any that looks like data."""
        for line, cells in above:
            if sum(bool(cell.strip()) for cell in cells) >= self.column_count > 1:
                self.notes.warn(f"line {line} is as wide as the table, but above the header, so it was not loaded.")
        if titles := [line for line, cells in above if filled_width(cells)]:
            self.notes.detected["title_lines"] = titles

    def records(self, grids: Iterable[Grid]) -> Iterator[Cells]:
        for grid in grids:
            cells = self._records(grid)
            if len(cells.lines):
                yield cells

    def _records(self, grid: Grid) -> Cells:
        broken = dict(self._wrong_width(grid))
        dropped = (self._blank(grid) - broken.keys()) | self._repeated_headers(grid)
        values = {name: grid.columns[place] for name, place in self.places.items()}
        native = {name: grid.native[place] for name, place in self.places.items()} if grid.native else {}
        if not broken and not dropped:
            return Cells(values, grid.lines, native=native)
        kept = [place for place in range(len(grid.lines)) if place not in dropped]
        readable = pa.array([None if place in broken else place for place in kept], pa.int64())
        return Cells(
            {name: texts.take(readable) for name, texts in values.items()},
            grid.lines.take(pa.array(kept, pa.int64())),
            [Fault(new, None, ",".join(grid.row(old)), broken[old]) for new, old in enumerate(kept) if old in broken],
            {name: marks.take(readable).fill_null(False) for name, marks in native.items()},
        )

    def _wrong_width(self, grid: Grid) -> Iterator[tuple[int, str]]:
        """The index of each row that has too many or too few cells, and the reason to reject it."""
        suspects = set(grid.uneven)
        for unnamed in grid.columns[self.column_count :]:
            suspects.update(pc.indices_nonzero(unnamed.is_valid()).to_pylist())
        for place in suspects:
            cells = grid.row(place)
            if not any(cells) or (len(cells) in self._widths and filled_width(cells) <= self.column_count):
                continue
            if len(cells) > self.column_count:
                count = max(filled_width(cells), len(cells) - self.width + self.column_count)
                yield (
                    place,
                    f"has {count} cells, not {self.column_count} (is there a delimiter in a cell without quotes?)",
                )
            elif self.contract.read.short_rows != "pad":
                advice = 'read.short_rows = "pad" fills short rows, and read.footer ends the data'
                yield place, f"has {len(cells)} of {self.column_count} cells ({advice})"

    def _blank(self, grid: Grid) -> set[int]:
        if any(column.null_count == 0 for column in grid.columns):
            return set()
        blank = grid.columns[0].is_null()
        for column in grid.columns[1:]:
            blank = pc.and_(blank, column.is_null())
        return set(pc.indices_nonzero(blank).to_pylist())

    def _repeated_headers(self, grid: Grid) -> set[int]:
        """Files joined end to end have their header again in the middle."""
        if len(self.names) < 2:
            return set()
        first = next(place for place, name in enumerate(self.names) if name)
        there = bytes(bytes_of(grid.columns[first]))
        if not any(name.encode() in there for name in self.names if name):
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
