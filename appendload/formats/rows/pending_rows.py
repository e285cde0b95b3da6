"""The rows of a table that are kept until they have been judged."""

from collections import deque
from dataclasses import dataclass, field

from appendload.formats.rows.grid_rows import Grid
from appendload.formats.rows.shapes import Line, Profile


@dataclass
class Part:
    """A grid without its blank rows. `start` is the index of its first row in the table."""

    grid: Grid
    start: int
    after_blank: set[int]
    dropped: set[int] = field(default_factory=set)

    @property
    def end(self) -> int:
        return self.start + len(self.grid.lines)

    def line(self, index: int, profile: Profile) -> Line:
        place = index - self.start
        return profile.line(index, self.grid.lines[place].as_py(), self.grid.row(place), place in self.after_blank)


class PendingRows(deque[Part]):
    """The parts, in order."""

    def part(self, index: int) -> Part:
        return next(part for part in self if index < part.end)

    def first_rows(self, count: int) -> list[list[str]]:
        return [cells for part in self if part.start < count for cells in part.grid.rows(count - part.start)]

    def first_cells(self, column: int, count: int) -> list[str | None]:
        parts = (part for part in self if part.start < count)
        return [cell for part in parts for cell in part.grid.columns[column][: count - part.start].to_pylist()]
