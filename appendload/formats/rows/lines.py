"""One row of a table, seen against the contract and against the records beside it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from appendload.config import Contract
from appendload.config.column import NUMBER_KINDS, TIME_KINDS

_NUMBER = re.compile(
    r"[-+−(]?(?:[A-Z]{0,2}[$¢-¥\u20a0-\u20c0] ?|[A-Z]{3} )?[-−(]?[.,]?[0-9](?:[0-9.,'’]|\s(?=[0-9]))*"
    r"(?:[eE][-+]?[0-9]+)?\s?(?:[%$¢-¥\u20a0-\u20c0]| [A-Z]{3}|CR|DR|kr\.?|zł|Kč)?[-)]?"
)
_MONTH = r"[^\W\d]{3,9}\.?"
_DATE = re.compile(
    r"[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]{1,4}(?:\b|T)|[0-9]{4}-[0-9]{2}(?:$|-)|[0-9]{1,2}:[0-9]{2}"
    rf"|(?:{_MONTH},? )?[0-9]{{1,2}}\w{{0,2}}\.?[- ]?{_MONTH}[- ,]*[0-9]{{2,4}}\b"
    rf"|(?:{_MONTH},? )?{_MONTH} +[0-9]\w{{0,3}},? [0-9:]{{4}}"
)
_DIGITS = re.compile("[0-9]+")
_DRAWN = re.compile(r"[-=_+:|─═ ]{2,}")
_PLACEHOLDERS = {"", "-", "--", "–", "—", "na", "n/a", "n.a.", "#n/a", "<na>", "null", "(null)", "none", "nil", "nan"}


class Shape(Enum):
    EMPTY = auto()
    NUMBER = auto()
    DATE = auto()
    TEXT = auto()


class TableColumns:
    """What the contract asks of each place in a row."""

    def __init__(self, contract: Contract, places: dict[str, int], count: int) -> None:
        self.count, self.pads = count, contract.read.short_rows == "pad"
        nulls = (*contract.read.nulls, *(null for column in contract.columns.values() for null in column.nulls))
        self._nulls = _PLACEHOLDERS | {"nat", "\\n"} | {null.lower() for null in nulls}
        declared = {place: contract.columns[name] for name, place in places.items()}
        self.numbers = {place for place, column in declared.items() if column.kind in NUMBER_KINDS}
        self.typed = self.numbers | {place for place, column in declared.items() if column.kind in TIME_KINDS}
        self.formatted = {place for place, column in declared.items() if column.formats}
        self.key = {place for name, place in places.items() if name in contract.key}
        self.required = {place for name, place in places.items() if not contract.nullable(name)}

    def shape_of(self, cell: str) -> Shape:
        if len(cell) < 40 and cell.lower() in self._nulls:
            return Shape.EMPTY
        if cell.replace(".", "", 1).isdecimal():
            return Shape.NUMBER
        if len(cell) < 60 and _DATE.match(cell):
            return Shape.DATE
        # A workbook's unusable cell, such as a formula that was never worked out, starts with a NUL.
        return Shape.NUMBER if cell[0] == "\0" or (len(cell) < 60 and _NUMBER.fullmatch(cell)) else Shape.TEXT

    def line(self, index: int, number: int, cells: list[str], after_blank: bool = False) -> "Line":
        return Line(self, index, number, cells + [""] * (self.count - len(cells)), len(cells), after_blank)


@dataclass(eq=False)
class Line:
    """It has at least a cell for each column."""

    columns: TableColumns
    index: int
    """Its place among the table's rows that are not blank."""
    number: int
    cells: list[str]
    width: int
    """How many cells the file gave it."""
    after_blank: bool

    @cached_property
    def shapes(self) -> list[Shape]:
        return list(map(self.columns.shape_of, self.cells))

    @cached_property
    def filled(self) -> list[int]:
        return [place for place, shape in enumerate(self.shapes) if shape is not Shape.EMPTY]

    @property
    def text(self) -> str:
        return " ".join(filter(None, self.cells))

    @property
    def has_wrong_width(self) -> bool:
        count = self.columns.count
        return (self.width < count and not self.columns.pads) or any(self.cells[count:])

    @cached_property
    def misfits(self) -> list[int]:
        """The places where it has words, and the contract wants a number or a time."""
        return [place for place in self.filled if place in self.columns.typed and self._has_words_at(place)]

    def _has_words_at(self, place: int) -> bool:
        """A number or a time may be spelled in ways that `Shape` does not know, but is no phrase."""
        cell = self.cells[place]
        if self.shapes[place] is not Shape.TEXT or not re.search("[0-9]", cell):
            return self.shapes[place] is Shape.TEXT
        if place in self.columns.numbers:
            return sum(map(str.isalpha, cell)) > 3
        return place not in self.columns.formatted and (cell[0].isalpha() or cell[0] == "(") and " " in cell

    @cached_property
    def cannot_be_a_record(self) -> bool:
        """In a text column, even NA is a value."""
        return self.has_wrong_width or bool(self.misfits) or not all(self.cells[at] for at in self.columns.required)

    @property
    def is_drawn(self) -> bool:
        """Whether it is only a line across the table. Dashes that stand for empty cells are not."""
        drawn = [cell for cell in self.cells if cell]
        is_across = len(drawn) >= self.columns.count or self.cannot_be_a_record
        return is_across and all(map(_DRAWN.fullmatch, drawn)) and max(map(len, drawn), default=0) > 2


class Contrast:
    """How a line differs from its `neighbours`, which are records, the nearest first."""

    def __init__(self, line: Line, neighbours: Sequence[Line], often_empty: Collection[int] = ()) -> None:
        self.line, self.neighbours, self._often_empty = line, neighbours, often_empty

    def usual_shape(self, place: int) -> Shape:
        """The shape that most of them have there, or else that of text."""
        shapes = [other.shapes[place] for other in self.neighbours if place < len(other.cells)]
        return next((shape for shape in set(shapes) if 2 * shapes.count(shape) > len(shapes)), Shape.TEXT)

    @cached_property
    def gaps(self) -> list[int]:
        """The columns that say whose row it is, and that it leaves empty though its neighbours hardly ever do."""
        empty = sorted(set(range(self.line.columns.count)).difference(self.line.filled, self._often_empty))
        return [
            place
            for place in empty
            if (place == 0 or self.usual_shape(place) is not Shape.NUMBER)
            and 10 * sum(place not in other.filled for other in self.neighbours) < len(self.neighbours)
        ]

    @property
    def is_bare(self) -> bool:
        """Whether it has fewer cells filled than any of its neighbours, and no number or date of a record."""
        fewest = min((len(other.filled) for other in self.neighbours), default=0)
        return len(self.line.filled) < fewest and not self.has_values

    @cached_property
    def strays(self) -> list[int]:
        """The places where it has words, and its neighbours have numbers or dates, whatever the contract allows."""
        line = self.line
        texts = (place for place in line.filled if line.shapes[place] is Shape.TEXT and len(self.neighbours) > 1)
        return [
            place
            for place in texts
            if self.usual_shape(place) in (Shape.NUMBER, Shape.DATE) and sum(map(str.isalpha, line.cells[place])) > 1
        ]

    @cached_property
    def figures(self) -> list[int]:
        """The places of its numbers, but for a key or the next number of a sequence."""
        line = self.line
        return [
            place
            for place in line.filled
            if line.shapes[place] is Shape.NUMBER
            and (line.cannot_be_a_record or place not in line.columns.key)
            and not self._is_next_number(place)
        ]

    def _is_next_number(self, place: int) -> bool:
        cells = ["".join(line.cells[place : place + 1]) for line in (self.line, *self.neighbours[:2])]
        if len(cells) < 3 or not all(cell.isdecimal() and len(cell) < 30 for cell in cells):
            return False
        return int(cells[0]) - int(cells[1]) == int(cells[1]) - int(cells[2]) in (1, -1)

    @cached_property
    def repeats(self) -> list[int]:
        """The places where it repeats the nearest record, as a subtotal may with its group's name or currency."""
        nearest = self.neighbours[0].cells if self.neighbours else []
        others = (place for place in self.line.filled if place not in self.figures)
        return [place for place in others if nearest[place : place + 1] == [self.line.cells[place]]]

    @cached_property
    def own(self) -> list[int]:
        """The places of its other values. A total has at most a label there, where a record has names and dates."""
        return [place for place in self.line.filled if place not in self.figures and place not in self.repeats]

    @property
    def has_code_of_a_record(self) -> bool:
        """Whether it has a name such as INV-3, where a neighbour has one that differs only in its digits."""
        return any(
            _DIGITS.search(self.line.cells[place])
            and _DIGITS.sub("0", self.line.cells[place]) == _DIGITS.sub("0", cell)
            for place in self.own
            for other in self.neighbours
            for cell in other.cells[place : place + 1]
        )

    @cached_property
    def has_values(self) -> bool:
        """Whether it has a number or a date where records have one."""
        line = self.line
        return any(
            place not in line.misfits
            if place in line.columns.typed
            else line.shapes[place] is self.usual_shape(place) is not Shape.TEXT
            for place in line.filled
        )
