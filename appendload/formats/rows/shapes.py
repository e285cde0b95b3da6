"""What a table's records look like, so that a line that is not one stands out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from functools import cached_property

from appendload.config import Contract
from appendload.config.column import NUMBER_KINDS, TIME_KINDS

_NUMBER = re.compile(
    r"[-+−(]?(?:[A-Z]{0,2}[$¢-¥\u20a0-\u20c0] ?|[A-Z]{3} )?[-−(]?[.,]?[0-9](?:[0-9.,'’]|\s(?=[0-9]))*"
    r"(?:[eE][-+]?[0-9]+)?\s?(?:[%$¢-¥\u20a0-\u20c0]| [A-Z]{3}|CR|DR|kr\.?|zł|Kč)?[-)]?"
)
_DATE = re.compile(
    r"[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]{1,4}\b|[0-9]{4}-[0-9]{2}(?:$|-)|[0-9]{1,2}:[0-9]{2}"
    r"|[0-9]{1,2}[- ]\w{3,9}[- ,]+[0-9]{2,4}\b|[A-Za-z]{3}\.? [0-9]{1,2},? [0-9]{4}"
)
_PLACEHOLDERS = {"", "-", "--", "–", "—", "na", "n/a", "#n/a", "null", "none", "nil", "nan", "nat", "\\n"}
_TOTAL = r"(?:totals?|totale[ns]?|totaal|totalt|totaux|sum|summe|summa|suma|somme|gesamt|insgesamt|итого|合計|合计)"
_PLAIN_TOTAL = re.compile(
    rf"\W*(?:(?:sub|grand|overall|sous|zwischen|gesamt|end)[-_ ]?{_TOTAL}(?:\W*$|:| for | - )|{_TOTAL} ?:"
    rf"|{_TOTAL} (?:général|general|geral|for )|(?:gesamt|teil)ergebnis\W*$|小計|小计)"
    r"|.{0, 60} sub-?totals?\W*$|sub-?total ",
    re.I,
)
_BARE_TOTAL = re.compile(rf"\W*{_TOTAL}\W*", re.I)
_TOTAL_IN_PHRASE = re.compile(rf"^\W*{_TOTAL}[\W_]+(.+)|^(.+?)[\W_]{_TOTAL}\W*$", re.I)
_LONGEST_LABEL = 100


class Shape(Enum):
    EMPTY = auto()
    NUMBER = auto()
    DATE = auto()
    TEXT = auto()


class Label(IntEnum):
    """How surely a cell names a total. It is never enough alone."""

    NONE = 0
    PHRASE = 1  # "Total Wine", "North total"
    BARE = 2  # "Total", which is a company too
    PLAIN = 3  # "Subtotal", "Total: Video"


class Verdict(IntEnum):
    """What becomes of a line."""

    RECORD = 0
    DOUBTFUL = 1  # It loads, with a warning.
    UNCLEAR = 2  # The file fails.
    LEFT_OUT = 3


def label_of(cell: str) -> Label:
    if len(cell) > _LONGEST_LABEL:
        return Label.NONE
    if _PLAIN_TOTAL.match(cell):
        return Label.PLAIN
    if _BARE_TOTAL.fullmatch(cell):
        return Label.BARE
    return Label.PHRASE if _TOTAL_IN_PHRASE.match(cell) else Label.NONE


def subject_of(label: str) -> str:
    """What a phrase is the total of: "North" for "North total"."""
    found = _TOTAL_IN_PHRASE.match(label)
    return (found[1] or found[2]).strip(" -:()") if found else ""


@dataclass
class Line:
    """One row that is being judged. It has at least a cell for each column."""

    index: int
    """Its place among the table's rows that are not blank."""
    number: int
    cells: list[str]
    shapes: list[Shape]
    filled: list[int]
    """The places of its cells that are not empty."""
    width: int
    """How many cells the file gave it."""
    after_blank: bool

    @cached_property
    def numbers(self) -> list[int]:
        return [place for place in self.filled if self.shapes[place] is Shape.NUMBER]

    @cached_property
    def words(self) -> list[int]:
        """The places of its text and dates."""
        return [place for place in self.filled if self.shapes[place] is not Shape.NUMBER]

    @cached_property
    def label(self) -> tuple[Label, int]:
        """Its surest label, and the place of that."""
        found = ((label_of(self.cells[place]), place) for place in self.words[:6])
        return max(found, key=lambda one: one[0], default=(Label.NONE, 0))

    @property
    def text(self) -> str:
        return " ".join(cell for cell in self.cells if cell)


def _is_labelled_with_gaps(line: Line, count: int) -> bool:
    return len(line.filled) < count and any(
        _PLAIN_TOTAL.match(cell) or _BARE_TOTAL.fullmatch(cell) for cell in line.cells[:3]
    )


class Profile:
    """The shape of each column: as declared or, for text and undeclared columns, as the first rows have it.

    `first_rows` are the table's first rows that are not blank. `unbroken` of them come before the first blank row, and
    `whole` says that the table has no more.
    """

    def __init__(
        self,
        contract: Contract,
        places: dict[str, int],
        count: int,
        first_rows: Sequence[list[str]],
        unbroken: int,
        whole: bool,
    ) -> None:
        self.count, self._pads = count, contract.read.short_rows == "pad"
        nulls = (*contract.read.nulls, *(null for column in contract.columns.values() for null in column.nulls))
        self._nulls = _PLACEHOLDERS | {null.lower() for null in nulls}
        kinds = {place: contract.columns[name].kind for name, place in places.items()}
        self.typed = {place for place, kind in kinds.items() if kind in NUMBER_KINDS + TIME_KINDS}
        lines = [self.line(index, 0, cells) for index, cells in enumerate(first_rows)]
        # In a short table the first rows take in the footer, which must not pass for what is usual.
        early = [line.shapes for line in lines[:unbroken]]
        alike = [line for line in lines if line.index < unbroken or line.shapes in early]
        well_filled = [line for line in alike if len(line.filled) > 1 and line.width >= count] or alike
        records = [line for line in well_filled if not _is_labelled_with_gaps(line, count)] or lines
        self._last = [records.pop()] if whole and len(records) > 1 and records[-1] is lines[-1] else []
        self.records = records
        self.lone_rows_are_usual = any(len(line.filled) == 1 for line in lines[: records[-1].index if records else 0])
        shapes = [[line.shapes[place] for line in records] for place in range(count)]
        self.shapes = [self._column_shape(place, kinds.get(place, "string"), shapes[place]) for place in range(count)]
        self.number_columns = [place for place in range(count) if self.shapes[place] is Shape.NUMBER]
        self.usual = [place for place, seen in enumerate(shapes) if 2 * seen.count(Shape.EMPTY) <= len(records) > 0]
        """The columns that most records fill."""

    def _column_shape(self, place: int, kind: str, shapes: list[Shape]) -> Shape:
        if kind in NUMBER_KINDS:
            return Shape.NUMBER
        seen: list[Shape] = [shape for shape in shapes if shape is not Shape.EMPTY]
        if kind in TIME_KINDS:
            return Shape.TEXT if 2 * seen.count(Shape.TEXT) > len(seen) + 1 else Shape.DATE
        if 2 * seen.count(Shape.TEXT) == len(seen) > 0:
            seen += [line.shapes[place] for line in self._last]
        return next((shape for shape in (Shape.NUMBER, Shape.DATE) if 2 * seen.count(shape) > len(seen)), Shape.TEXT)

    def shape_of(self, cell: str) -> Shape:
        if len(cell) < 40 and cell.lower() in self._nulls:
            return Shape.EMPTY
        if cell.replace(".", "", 1).isdecimal() and cell.isascii():
            return Shape.NUMBER
        if _DATE.match(cell):
            return Shape.DATE
        # A workbook's unusable cell, such as a formula that was never worked out, starts with a NUL.
        return Shape.NUMBER if cell[0] == "\0" or (len(cell) < 60 and _NUMBER.fullmatch(cell)) else Shape.TEXT

    def line(self, index: int, number: int, cells: list[str], after_blank: bool = False) -> Line:
        padded = cells + [""] * (self.count - len(cells))
        shapes = list(map(self.shape_of, padded))
        filled = [place for place, shape in enumerate(shapes) if shape is not Shape.EMPTY]
        return Line(index, number, padded, shapes, filled, len(cells), after_blank)

    def values(self, place: int, but: Line | None = None) -> list[str]:
        """What the first records have in a column."""
        others = (line for line in self.records if not but or line.index != but.index)
        return [line.cells[place] for line in others if place < self.count and line.shapes[place] is not Shape.EMPTY]

    def gaps(self, line: Line) -> list[int]:
        """The columns that say whose row it is, and that this line leaves empty though most records fill them."""
        empty = (place for place in self.usual if line.shapes[place] is Shape.EMPTY)
        return [place for place in empty if place == 0 or self.shapes[place] is not Shape.NUMBER]

    def is_sparse(self, line: Line) -> bool:
        return any(line.shapes[place] is Shape.EMPTY for place in self.usual)

    def misfits(self, line: Line) -> list[int]:
        """The places where it has words, and the records have numbers or dates."""
        return [
            place
            for place in line.words
            if place < self.count
            and line.shapes[place] is Shape.TEXT
            and (self.shapes[place] is not Shape.TEXT or (place in self.typed and line.cells[place].isalpha()))
        ]

    def has_wrong_width(self, line: Line) -> bool:
        return (line.width < self.count and not self._pads) or any(line.cells[self.count :])

    def cannot_load(self, line: Line) -> bool:
        """Whether it would be a bad row."""
        return self.has_wrong_width(line) or not self.typed.isdisjoint(self.misfits(line))
