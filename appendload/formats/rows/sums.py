"""Tells whether a line's figures are the count or the sums of other rows, and how unlikely that is by chance.

Nothing is added up until a line needs it.
"""

import math
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats.cells import NULL_TEXT
from appendload.formats.rows.grid_rows import Grid
from appendload.formats.rows.lines import Contrast, Line, Shape

KEPT_CELLS = 2_000_000  # How many numbers are kept to be added up. The sum of more is unknown.
_KEPT_STARTS = 40
_DECIMAL_MARKS = {
    ",": re.compile(r",(?:[0-9]{1,2}|[0-9]{4,})\D*$|\.[0-9]{3}[.,]"),
    ".": re.compile(r"\.(?:[0-9]{1,2}|[0-9]{4,})\D*$|,[0-9]{3}[.,]"),
}


@dataclass(frozen=True)
class Agreement:
    """How a line's figures compare with a run of rows. A figure far below its column's sum may be an average."""

    odds: float = 0
    """About one record in so many would agree as well by chance. 0 if nothing agrees."""
    agreeing: int = 0
    differing: int = 0
    """How many figures are about as large as their sums, and are not those."""
    small: int = 0
    start: int = 0


class _Rarity(NamedTuple):
    """How hard it would be for a record to hit a figure."""

    steps: float
    """How many values its column can have up to there. Multiples of one price leave few."""
    digits: float
    """The same, by its significant digits alone."""
    size: float
    """About how many records' worth it is."""


@dataclass
class _Part:
    start: int
    count: int
    texts: dict[int, pa.Array]
    running: dict[int, pa.Array] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class _Start:
    """A row at which a run may start, with the count and the sums of the lines left out before it."""

    index: int
    left_out: int
    sums: dict[int, float]


class Sums:
    """The sums of a table's number columns, from its start and from each line that was left out."""

    def __init__(self, first_lines: Sequence[Line], usual_mark: str) -> None:
        columns, shown = first_lines[0].columns, {}
        for place in range(columns.count):
            cells = [line.cells[place] for line in first_lines if line.shapes[place] is Shape.NUMBER]
            is_usual = place not in columns.typed and 2 * len(cells) >= sum(
                place in line.filled for line in first_lines
            )
            if place in columns.numbers or (cells and is_usual):
                shown[place] = _mark_in(cells)
        self._usual_mark = next(filter(None, shown.values()), usual_mark)
        self._marks = {place: mark or self._usual_mark for place, mark in shown.items()}
        self.places = list(self._marks)
        self._reach = KEPT_CELLS // max(len(self.places), 1)
        self._parts: deque[_Part] = deque()
        self._first = _Start(0, 0, dict.fromkeys(self.places, 0.0))
        self._starts = deque([self._first], maxlen=_KEPT_STARTS)

    def add(self, start: int, grid: Grid) -> None:
        """Keeps the numbers of a grid whose first row has the index `start`."""
        self._parts.append(_Part(start, len(grid.lines), {place: grid.columns[place] for place in self.places}))

    def forget_before(self, index: int) -> None:
        """Lets go of what no line from `index` on can need."""
        while self._parts and self._parts[0].start + self._parts[0].count < index - self._reach:
            self._parts.popleft()

    def leave_out(self, line: Line) -> None:
        """Takes a line out of the sums. A new run starts after it. Lines must come in order."""
        last = self._starts[-1]
        if last.index == line.index and len(self._starts) > 1:
            self._starts.pop()
        sums = {place: total + self.value(line, place) for place, total in last.sums.items()}
        self._starts.append(_Start(line.index + 1, last.left_out + 1, sums))

    def records_before(self, line: Line) -> int:
        return line.index - self._starts[-1].left_out

    def value(self, line: Line, place: int) -> float:
        """0 if the cell has no number."""
        if line.shapes[place] is not Shape.NUMBER:
            return 0
        text, mark = line.cells[place], self._marks.get(place, self._usual_mark)
        digits = re.sub(f"[^0-9{mark}]", "", text).replace(mark, ".")
        if text[0] == "\0" or len(text) > 60 or not re.fullmatch(r"[0-9]+\.?[0-9]*|\.[0-9]+", digits):
            return 0
        return -float(digits) if re.search("[-−(]", text) else float(digits)

    def is_largest(self, seen: Contrast) -> bool:
        """Whether some figure is beyond those of all the line's neighbours."""
        return any(
            abs(self.value(seen.line, place)) > max(abs(self.value(other, place)) for other in seen.neighbours)
            for place in seen.figures
            if place in self._marks and seen.neighbours
        )

    def may_be_a_sum(self, seen: Contrast) -> bool:
        """A quick test, which spares most tables any adding up."""
        for place in self._marks.keys() & seen.figures:
            values = [self.value(other, place) for other in seen.neighbours]
            if min(values, default=0) < 0 or self.value(seen.line, place) >= 0.99 * sum(values) > 0:
                return True
        return False

    def above(self, seen: Contrast) -> Agreement:
        """The best agreement with the rows since the table's start, or since a line that was left out."""
        index, now, found = seen.line.index, self._starts[-1], []
        for run in dict.fromkeys([self._first, *self._starts]):
            if index - run.index <= self._reach:
                sums = {at: self._sum(at, run.index, index) - now.sums[at] + run.sums[at] for at in self.places}
                found.append(self._compare(seen, sums, index - run.index - now.left_out + run.left_out, run.index))
        return max(
            found,
            key=lambda agreement: (not agreement.differing and agreement.odds, agreement.odds),
            default=Agreement(),
        )

    def between(self, seen: Contrast, start: int, end: int) -> Agreement:
        """The agreement with these rows, of which none has been left out. They must still be kept."""
        return self._compare(seen, {place: self._sum(place, start, end) for place in self.places}, end - start, start)

    def below(self, seen: Contrast, end: int) -> Agreement:
        """The agreement of the table's first record with all the records after it."""
        line, now = seen.line, self._starts[-1]
        if end > self._reach:
            return Agreement()
        sums = {at: self._sum(at, 0, end) - now.sums[at] - self.value(line, at) for at in self.places}
        return self._compare(seen, sums, end - now.left_out - 1, 0)

    def exceeds_all_that_is_kept(self, seen: Contrast) -> bool:
        """In a table too long to add up, whether a figure is beyond the sum of as many rows as are kept."""
        index = seen.line.index
        return index > self._reach and any(
            self.value(seen.line, place) > self._sum(place, index - self._reach, index) > 0
            for place in self._marks.keys() & seen.figures
        )

    def first_subtotal(self, start: int, end: int) -> int | None:
        """The first of these rows whose last figure is the sum of all those above it, and of at least two."""
        if not self.places:
            return None
        place, total = self.places[-1], 0.0
        kept = (part for part in self._parts if part.start < end)
        values = pa.chunked_array([_values(part.texts[place][: end - part.start], self._marks[place]) for part in kept])
        for index, value in enumerate(values[start:].to_pylist(), start):
            if index > start + 1 and value and math.isclose(value, total, rel_tol=1e-11):
                return index
            total += value
        return None

    def _compare(self, seen: Contrast, sums: dict[int, float], rows: int, start: int) -> Agreement:
        line, differing, small = seen.line, 0, 0
        found: list[_Rarity] = []
        for place in seen.figures if rows > 0 and seen.neighbours else ():
            figure, is_placed = self.value(line, place), place in sums and not line.has_wrong_width
            columns = [place] if is_placed else self.places  # A trailer may have its figures anywhere.
            if equal := [column for column in columns if self._is_near(line, place, sums[column], rows)]:
                found.append(self._rarity(seen, place, equal[0]))
            elif figure == rows:
                found.append(_Rarity(min(rows, 3), 1, 3))
            elif is_placed and abs(figure) + abs(sums[place]) < 1e-6 < self.value(seen.neighbours[0], place) ** 2:
                found.append(_Rarity(1, 1, 2))  # The rows net to nothing.
            elif is_placed and abs(figure) > 0.6 * abs(sums[place]):
                differing += 1
            elif figure:
                small += 1
        if not found or rows == 1:  # Records often repeat the figures of the one above.
            return Agreement(2 if found else 0, len(found), differing, small, start)
        # Columns that are multiples of one another agree together, so they count once.
        odds = max(math.prod({rarity.steps for rarity in found}), *(rarity.digits for rarity in found))
        # Figures of one digit are sums all the time.
        size = min(rows, 1000, max(2, *(rarity.size for rarity in found)))
        odds = (
            odds * size**2 if max(rarity.steps * rarity.digits for rarity in found) >= 10 else min(odds * size**2, 20)
        )
        return Agreement(odds, len(found), differing, small, start)

    def _places_shown(self, line: Line, place: int) -> int:
        fraction = line.cells[place].partition(self._marks.get(place, self._usual_mark))[2]
        return min(len(re.sub("[^0-9]", "", fraction)), 12)

    def _is_near(self, line: Line, place: int, total: float, rows: int) -> bool:
        """Whether they are equal, but for the rounding of each row to the places that the figure shows."""
        figure, places = self.value(line, place), self._places_shown(line, place)
        rounding = min(rows * 0.5 * 10.0**-places, abs(figure) / 2000) if places else 0
        return bool(figure) and abs(figure - total) <= max(rounding, abs(figure) * 1e-11, 1e-7)

    def _rarity(self, seen: Contrast, place: int, column: int) -> _Rarity:
        scale = 10 ** self._places_shown(seen.line, place)
        figure = abs(round(self.value(seen.line, place) * scale))
        others = [abs(round(self.value(other, column) * scale)) for other in seen.neighbours]
        return _Rarity(
            steps=min(figure / (math.gcd(figure, *others) or 1), 1e6),
            digits=math.sqrt(10 ** min(len(str(figure).strip("0")) - 1, 6)),
            size=1.5 * figure / (max(others, default=0) or figure or 1),
        )

    def _sum(self, place: int, start: int, end: int) -> float:
        total = 0.0
        for part in self._parts:
            first, last = max(start - part.start, 0), min(end - part.start, part.count)
            if first < last:
                if place not in part.running:
                    part.running[place] = pc.cumulative_sum(_values(part.texts[place], self._marks[place]))
                running = part.running[place]
                total += running[last - 1].as_py() - (running[first - 1].as_py() if first else 0)
        return total


def _mark_in(texts: Sequence[str]) -> str | None:
    marked = (text for text in texts if not text.isdigit())
    return next((mark for text in marked for mark, shape in _DECIMAL_MARKS.items() if shape.search(text)), None)


def _values(texts: pa.Array, mark: str) -> pa.Array:
    """Each text's number, or 0 if it is none. It reads them as `Sums.value` does."""
    if mark == "." and pc.all(pc.ascii_is_decimal(pc.replace_substring(texts, ".", "", max_replacements=1))).as_py():
        return texts.cast(pa.float64()).fill_null(0)
    digits = pc.replace_substring(pc.replace_substring_regex(texts, f"[^0-9{mark}]", ""), mark, ".")
    is_number = pc.and_(
        pc.match_substring_regex(digits, r"^([0-9]{1,50}(\.[0-9]*)?|\.[0-9]+)$"),
        pc.invert(pc.match_substring_regex(texts, r"^\x00|\pL{4}|[0-9][-/:][0-9]|:")),
    )
    values = pc.if_else(is_number, digits, NULL_TEXT).cast(pa.float64())
    return pc.if_else(pc.match_substring_regex(texts, "[-−(]"), pc.negate(values), values).fill_null(0)
