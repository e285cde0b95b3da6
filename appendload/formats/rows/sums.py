"""Tells whether a line's figures are the sums of other rows. Nothing is added up until a line needs it."""

import math
import re
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats.cells import NULL_TEXT
from appendload.formats.rows.grid_rows import Grid
from appendload.formats.rows.shapes import Line, Profile

KEPT_CELLS = 2_000_000  # How many numbers are kept to be added up. The sum of more is unknown.
_KEPT_STARTS = 40
_DECIMAL_MARKS = {
    ",": re.compile(r",(?:[0-9]{1,2}|[0-9]{4,})\D*$|\.[0-9]{3}[.,]"),
    ".": re.compile(r"\.(?:[0-9]{1,2}|[0-9]{4,})\D*$|,[0-9]{3}[.,]"),
}


@dataclass(frozen=True)
class Agreement:
    """How a line's figures compare with the sums of a run of rows."""

    rows: int = 0
    """How many rows the run has, if the figures are its sums. Otherwise 0."""
    in_all_columns: bool = False
    columns: int = 0
    digits: int = 0
    """The significant digits of the figures that agree. The more there are, the less likely it is chance."""
    largest: float = 0
    known: bool = True
    too_small: bool = False
    """Whether every figure is under half of its column's sum."""


@dataclass
class _Part:
    start: int
    count: int
    texts: dict[int, pa.Array]
    running: dict[int, pa.Array] = field(default_factory=dict)


@dataclass(frozen=True)
class _Start:
    """A row at which a run may start, with the count and the sums of the lines left out before it."""

    index: int
    left_out: int
    sums: dict[int, float]


class Sums:
    """The sums of a table's number columns, from its start and from each total."""

    def __init__(self, profile: Profile, decimal: str | None, delimiter: str | None) -> None:
        self._places = profile.number_columns
        shown = {place: _mark_in(profile.values(place)) for place in self._places}
        usual = next(filter(None, shown.values()), decimal or ("," if delimiter == ";" else "."))
        self._marks = {place: mark or usual for place, mark in shown.items()}
        self._reach = KEPT_CELLS // max(len(self._places), 1)
        self._parts: deque[_Part] = deque()
        self._first = _Start(0, 0, dict.fromkeys(self._places, 0.0))
        self._starts = deque([self._first], maxlen=_KEPT_STARTS)

    def add(self, start: int, grid: Grid) -> None:
        """Keeps the numbers of a grid whose first row has the index `start`."""
        self._parts.append(_Part(start, len(grid.lines), {place: grid.columns[place] for place in self._places}))

    def forget_before(self, index: int) -> None:
        """Lets go of what no line from `index` on can need."""
        while self._parts and self._parts[0].start + self._parts[0].count < index - self._reach:
            self._parts.popleft()

    def leave_out(self, line: Line) -> None:
        """Takes a line out of the sums. A new run starts after it. Lines must come in order."""
        last, figures = self._starts[-1], self.figures(line)
        if last.index == line.index and len(self._starts) > 1:
            self._starts.pop()
        sums = {place: total + figures.get(place, 0) for place, total in last.sums.items()}
        self._starts.append(_Start(line.index + 1, last.left_out + 1, sums))

    def records_before(self, line: Line) -> int:
        return line.index - self._starts[-1].left_out

    def figures(self, line: Line) -> dict[int, float]:
        found = ((place, self._value(line.cells[place], place)) for place in line.numbers if place in self._marks)
        return {place: value for place, value in found if value is not None}

    def values(self, texts: Sequence[str | None], place: int) -> list[float]:
        """The numbers in some cells of a column, with 0 for a cell that has none."""
        if self._marks[place] == ".":
            with suppress(ValueError):
                return [float(text or 0) for text in texts]
        return [(self._value(text, place) or 0) if text else 0 for text in texts]

    def above(self, line: Line, within: int | None = None) -> Agreement:
        """The best agreement with the rows since the table's start, or since an earlier total, `within` that many."""
        figures, now, best = self.figures(line), self._starts[-1], Agreement(known=False)
        for start in (*reversed(self._starts), self._first) if figures else ():
            rows = line.index - start.index - (now.left_out - start.left_out)
            if line.index - start.index > min(within or self._reach, self._reach):
                return best if best.rows else Agreement(known=False)
            sums = {
                place: self._sum(place, start.index, line.index) - now.sums[place] + start.sums[place]
                for place in figures
            }
            found = self.compare(line, sums, rows)
            if found.in_all_columns:
                return found
            best = found if found.digits >= best.digits else best
        return best

    def add_up_to_all(self, lines: Sequence[Line]) -> bool:
        """Whether these lines' figures in some column add up to those of all the records above them."""
        end, figures = lines[0].index, [self.figures(line) for line in lines]
        if len(lines) < 2 or end > self._reach or self.records_before(lines[0]) < 2:
            return False
        for place in figures[0]:
            total = self._sum(place, 0, end) - self._starts[-1].sums[place]
            if total and math.isclose(sum(one.get(place, 0) for one in figures), total, rel_tol=1e-11):
                return True
        return False

    def below(self, line: Line, end: int) -> Agreement:
        """The agreement of the table's first record with all the records after it."""
        if end > self._reach:
            return Agreement(known=False)
        now = self._starts[-1]
        sums = {
            place: self._sum(place, 0, end) - now.sums[place] - figure for place, figure in self.figures(line).items()
        }
        return self.compare(line, sums, end - now.left_out - 1)

    def compare(self, line: Line, sums: dict[int, float], rows: int) -> Agreement:
        figures = {place: figure for place, figure in self.figures(line).items() if figure or sums[place]}
        agreeing = [place for place in figures if self._is_near(line, place, figures[place], sums[place], rows)]
        in_all = len(agreeing) == len(figures)
        # One cell that repeats the cell above it is no evidence.
        if not agreeing or not rows or (rows == 1 and not in_all):
            small = bool(figures) and all(2 * abs(figure) < abs(sums[place]) for place, figure in figures.items())
            return Agreement(too_small=small)
        digits = sum(len(re.sub("[^0-9]", "", line.cells[place]).strip("0")) for place in agreeing)
        return Agreement(rows, in_all, len(agreeing), digits, max(abs(figures[place]) for place in agreeing))

    def _is_near(self, line: Line, place: int, figure: float, total: float, rows: int) -> bool:
        """Whether they are equal, but for the rounding of each row to the places that the figure shows."""
        places = len(re.sub("[^0-9]", "", line.cells[place].partition(self._marks[place])[2]))
        rounding = min(rows * 0.5 * 10.0**-places, abs(figure) / 2000) if places else 0
        return bool(figure) and abs(figure - total) <= max(rounding, abs(figure) * 1e-11, 1e-7)

    def _value(self, text: str, place: int) -> float | None:
        mark = self._marks[place]
        digits = re.sub(f"[^0-9{mark}]", "", text).replace(mark, ".")
        if text[0] == "\0" or not re.fullmatch(r"[0-9]+\.?[0-9]*|\.[0-9]+", digits):
            return None
        return -float(digits) if re.search("[-−(]", text) else float(digits)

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
    """Each text's number, or 0 if it is none. It reads them as `Sums._value` does."""
    if mark == "." and pc.all(pc.ascii_is_decimal(pc.replace_substring(texts, ".", "", max_replacements=1))).as_py():
        return texts.cast(pa.float64()).fill_null(0)
    digits = pc.replace_substring(pc.replace_substring_regex(texts, f"[^0-9{mark}]", ""), mark, ".")
    is_number = pc.and_(
        pc.match_substring_regex(digits, r"^([0-9]{1,50}(\.[0-9]*)?|\.[0-9]+)$"),
        pc.invert(pc.match_substring_regex(texts, r"^\x00|\pL{4}|[0-9][-/:][0-9]|:")),
    )
    values = pc.if_else(is_number, digits, NULL_TEXT).cast(pa.float64())
    return pc.if_else(pc.match_substring_regex(texts, "[-−(]"), pc.negate(values), values).fill_null(0)
