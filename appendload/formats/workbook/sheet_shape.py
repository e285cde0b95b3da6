"""Tells from a sheet's top rows where its header is, or whether it goes on with another sheet's table."""

import re
from collections.abc import Sequence
from itertools import dropwhile, islice

from appendload.config.column import NUMBER_KINDS, TIME_KINDS
from appendload.formats import limits
from appendload.formats.header import Headers
from appendload.formats.rows.grid_rows import Row, filled_width
from appendload.formats.workbook.sheet_text import UNUSABLE_PREFIX, NativeText, cell_text
from appendload.formats.workbook.workbooks import Sheet

_FIGURE = re.compile(r"[\W_]*[0-9][\W0-9T]*")
_ISO_DAY = re.compile("[0-9]{4}-[0-9]{2}-[0-9]{2}")
NO_VALUE = re.compile(r"\W*(n[/.]?a|null|none|nil|nan|nat|\\n)?\W*", re.I)
_DECLARED_KINDS = ("number", "time")
_ALL_KINDS = (*_DECLARED_KINDS, "code")


def top_rows(sheet: Sheet) -> list[Row]:
    """The first rows that are not blank. There are none if the sheet is empty."""
    rows = ((line, list(map(cell_text, row))) for line, row in enumerate(sheet.rows(), 1))
    top = islice(dropwhile(lambda row: not filled_width(row[1]), rows), limits.LINES_ABOVE_HEADER)
    return [row for row in top if filled_width(row[1])]


def filled_count(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def declared_header(top: Sequence[Row], headers: Headers) -> Row:
    """The row that names the most declared columns or, if none names any, the widest."""
    best = max(top, key=lambda row: headers.score(row[1]), default=(1, []))
    return best if headers.score(best[1]) else max(top, key=lambda row: filled_width(row[1]), default=best)


def is_figure(cell: str) -> bool:
    return type(cell) is NativeText or cell.startswith(UNUSABLE_PREFIX) or bool(_FIGURE.fullmatch(cell))


def is_labelled(cells: Sequence[str]) -> bool:
    """Whether the row is like "Account:", 12345."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    return filled[0].endswith(":") and not filled[-1].endswith(":")


class TableShape:
    """What the records of a table look like, from the declared types and the table's first rows."""

    def __init__(self, headers: Headers, header: Row | None, top: Sequence[Row]) -> None:
        self._headers = headers
        names = header[1][: filled_width(header[1])] if header else list(headers.wanted)
        records = [cells for line, cells in top if not header or line > header[0]]
        self.width, self._margin = len(names), min(map(_margin, [names, *records]))
        self._least_filled = min(
            [
                (self.width - self._margin) // 2 + 1,
                *(filled_count(cells) for cells in records[:20] if filled_count(cells) > 1),
            ]
        )
        self._kinds: dict[int, str] = {}
        """The columns whose values always have a digit: "number", "time" or "code"."""
        for place, name in enumerate(names):
            columns = [headers.wanted[declared] for declared in headers.columns_for(name)]
            seen = [cell for cells in records for cell in cells[place : place + 1] if not NO_VALUE.fullmatch(cell)]
            if any(column.kind in NUMBER_KINDS + TIME_KINDS for column in columns):
                self._kinds[place] = "number" if columns[0].kind in NUMBER_KINDS else "time"
            elif seen and all(re.search("[0-9]", cell) for cell in seen):
                self._kinds[place] = "code"

    def _misfits(self, cells: Sequence[str], kinds: Sequence[str]) -> int:
        """How many cells cannot be values of their columns."""
        return sum(
            not re.search("[0-9\0]", cell) or (self._kinds[place] == "number" and bool(_ISO_DAY.match(cell)))
            for place, cell in enumerate(cells)
            if self._kinds.get(place) in kinds and not NO_VALUE.fullmatch(cell)
        )

    def _wide_rows(self, top: Sequence[Row]) -> list[list[str]]:
        """The rows that have enough cells to be records, or have only figures where the table has them."""
        return [
            cells
            for _, cells in top
            if (filled_count(cells) >= self._least_filled and not is_labelled(cells))
            or all(place in self._kinds and is_figure(cell) for place, cell in enumerate(cells) if cell.strip())
        ]

    def is_like_notes(self, top: Sequence[Row]) -> bool:
        """Whether no row has enough cells to be a record."""
        return not self._wide_rows(top)

    def has_other_header(self, top: Sequence[Row], kinds: Sequence[str] = _ALL_KINDS) -> bool:
        first = next(iter(self._wide_rows(top)), [])
        if any(map(is_figure, first)):
            return False
        return bool(
            self._misfits(first, kinds) or (self._headers.score(first) and not re.search("[0-9]", "".join(first)))
        )

    def has_room_for(self, top: Sequence[Row]) -> bool:
        """Whether most rows lie within the table's columns."""
        rows = self._wide_rows(top)
        within = sum(self._margin <= _margin(cells) and filled_width(cells) <= self.width for cells in rows)
        return 2 * within >= len(rows) > 0

    def goes_on_in(self, top: Sequence[Row]) -> bool:
        """Whether these rows look like more records of the table, with no header. They may start in another column."""
        margin = min((_margin(cells) for _, cells in top), default=0)
        moved = [(line, [""] * self._margin + cells[margin:]) for line, cells in top]
        return self._are_records(top) or self._are_records(moved)

    def _are_records(self, top: Sequence[Row]) -> bool:
        rows = self._wide_rows(top)
        if not rows or self.has_other_header(top, _DECLARED_KINDS):
            return False
        if typed := [place for place, kind in self._kinds.items() if kind in _DECLARED_KINDS]:
            fitting = [cells for cells in rows if not self._misfits(cells, _DECLARED_KINDS)]
            has_figures = any(is_figure(cells[place]) for cells in fitting for place in typed if place < len(cells))
            return 2 * len(fitting) >= len(rows) and (has_figures or self.has_room_for(top))
        # That the first codes all had a digit proves little, so it counts only where there are no types to go by.
        return self.has_room_for(top) and any(not self._misfits(cells, _ALL_KINDS) for cells in rows)


def _margin(cells: Sequence[str]) -> int:
    """How many empty cells a row starts with."""
    return next((place for place, cell in enumerate(cells) if cell.strip()), 0)
