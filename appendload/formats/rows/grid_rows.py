"""Rows of cells, as delimited text or a sheet has them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats import limits
from appendload.formats.cells import bytes_of, trimmed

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

    def rows(self, count: int) -> list[list[str]]:
        """The first `count` rows."""
        rows = zip(*(column[:count].to_pylist() for column in self.columns), strict=True)
        return [
            self.row(place) if place in self.uneven else [cell or "" for cell in cells]
            for place, cells in enumerate(rows)
        ]

    def blank_places(self) -> list[int]:
        """The places of the rows that have nothing in them, in order."""
        if not self.columns or any(column.null_count == 0 for column in self.columns):
            return []
        blank = self.columns[0].is_null()
        for column in self.columns[1:]:
            blank = pc.and_(blank, column.is_null())
        return [
            place for place in pc.indices_nonzero(blank).to_pylist() if not filled_width(self.uneven.get(place, ()))
        ]

    def without(self, places: Collection[int]) -> "Grid":
        """The grid without the rows at these distinct places."""
        if not places:
            return self
        count, everything = len(self.lines) - len(places), pa.arange(0, len(self.lines))
        keep = pc.invert(pc.is_in(everything, pa.array(places, pa.int64())))
        only_last_rows = min(places) == count

        def kept(values: pa.Array) -> pa.Array:
            return values[:count] if only_last_rows else values.filter(keep)

        old_places = kept(everything).to_pylist() if self.uneven else []
        uneven = {new: self.uneven[old] for new, old in enumerate(old_places) if old in self.uneven}
        native = self.native and [kept(marks) for marks in self.native]
        return Grid([kept(column) for column in self.columns], kept(self.lines), uneven, native)


def row_batches(rows: Iterable[Row], width: int) -> Iterator[list[Row]]:
    """Each has a bounded number of cells, and of characters."""
    batch, cells, size = [], 0, 0
    for row in rows:
        batch.append(row)
        cells, size = cells + max(width, len(row[1])), size + len("".join(row[1]))
        if cells > limits.BATCH_CELLS or size > limits.BLOCK_BYTES:
            yield batch
            batch, cells, size = [], 0, 0
    if batch:
        yield batch


def may_contain(texts: pa.Array, words: Iterable[str]) -> bool:
    """A quick test. False only if none of the texts contains any of the words."""
    there = bytes(bytes_of(texts))
    # Looking for one byte is many times faster, and rules out most words.
    return any(all(letter in there for letter in word) and word in there for word in map(str.encode, words))


def filled_width(cells: Sequence[str]) -> int:
    """The width without trailing empty cells."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width
