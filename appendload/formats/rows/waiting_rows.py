"""The rows of a table that wait to be judged, and the search for the few that are worth a look."""

import heapq
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats.rows.doubts import TOTAL_STEMS
from appendload.formats.rows.grid_rows import Grid, may_contain
from appendload.formats.rows.lines import Contrast, Line, Shape, TableColumns

_SEARCHED_COLUMNS = 12
_LABEL_COLUMNS = 3
_ORDINARY_AFTER = 20  # Once so many records have a gap or a word in a column, it is no longer searched for them.


@dataclass
class Part:
    """A grid without its blank rows. `start` is the index of its first row in the table."""

    grid: Grid
    start: int
    after_blank: set[int]
    left_out: set[int] = field(default_factory=set)

    @property
    def end(self) -> int:
        return self.start + len(self.grid.lines)


class WaitingRows:
    def __init__(self, columns: TableColumns) -> None:
        self._columns, self._is_after_blank = columns, False
        self.parts: deque[Part] = deque()
        self.count = 0
        self._lines: dict[int, Line] = {}

    def add(self, grid: Grid) -> Part | None:
        blank = grid.blank_places()
        apart = {place - before for before, place in enumerate(blank)} | ({0} if self._is_after_blank else set())
        part = Part(grid.without(blank), self.count, apart)
        self._is_after_blank = len(part.grid.lines) in apart
        if part.end == part.start:
            return None
        self.parts.append(part)
        self.count = part.end
        return part

    def part(self, index: int) -> Part:
        return next(part for part in self.parts if index < part.end)

    def line(self, index: int) -> Line:
        if index not in self._lines:
            part = self.part(index)
            grid, place = part.grid, index - part.start
            number = grid.lines[place].as_py()
            self._lines[index] = self._columns.line(index, number, grid.row(place), place in part.after_blank)
        return self._lines[index]

    def release(self) -> Grid:
        part = self.parts.popleft()
        self._lines.clear()
        return part.grid.without(part.left_out)


class SignSearch:
    """Finds the rows with a wrong width, a rare gap or the word for a total, without looking at each."""

    def __init__(self, first_lines: Sequence[Line]) -> None:
        columns = first_lines[0].columns
        places = range(min(columns.count, _SEARCHED_COLUMNS))
        texts = [place for place in places if any(line.shapes[place] is Shape.TEXT for line in first_lines)]
        self._label_columns = sorted({0, *texts[:_LABEL_COLUMNS]})
        self._gap_columns = [place for place in places if not place or place not in columns.numbers]
        self._records: Counter[tuple[str, int]] = Counter()
        for place in self._gap_columns:  # Most tables show in their first rows which gaps are ordinary.
            with_gap = (Contrast(line, [above]) for above, line in pairwise(first_lines) if not line.cells[place])
            if sum(len(seen.own) > 1 for seen in with_gap) > 1:
                self._records["gap", place] = _ORDINARY_AFTER

    def signs(self, grid: Grid) -> Iterator[tuple[int, tuple[str, int]]]:
        """Each place that has a sign, with that sign, in order."""
        masks: dict[tuple[str, int], pa.Array] = {}
        for place in self._gap_columns:
            if grid.columns[place].null_count and self.is_rare(("gap", place)):
                masks["gap", place] = grid.columns[place].is_null()
        for place in self._label_columns:
            if self.is_rare(("word", place)) and may_contain(grid.columns[place], TOTAL_STEMS):
                masks["word", place] = pc.match_substring_regex(grid.columns[place], "|".join(TOTAL_STEMS))
        uneven = ((place, ("width", 0)) for place in sorted(grid.uneven))
        return heapq.merge(uneven, *(self._while_rare(sign, mask) for sign, mask in masks.items()))

    def _while_rare(self, sign: tuple[str, int], mask: pa.Array) -> Iterator[tuple[int, tuple[str, int]]]:
        for place in pc.indices_nonzero(mask):
            if not self.is_rare(sign):
                return
            yield place.as_py(), sign

    def is_rare(self, sign: tuple[str, int]) -> bool:
        return self._records[sign] < _ORDINARY_AFTER

    def often_empty(self, rows: int) -> list[int]:
        """The columns that more than one in fifty of the records so far have left empty."""
        counts = ((place, self._records["gap", place]) for place in self._gap_columns)
        return [place for place, count in counts if count >= _ORDINARY_AFTER or 50 * count > rows]

    def note_record(self, signs: list[tuple[str, int]]) -> None:
        self._records.update(signs)
