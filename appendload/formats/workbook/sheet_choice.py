"""Chooses the sheets to read, and names those with data that are left out."""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from itertools import combinations
from typing import NamedTuple

from appendload.formats.faults import BadFile, Notes
from appendload.formats.header import Headers
from appendload.formats.rows.grid_rows import Row
from appendload.formats.workbook.sheet_shape import TableShape, declared_header, filled_count, top_rows
from appendload.formats.workbook.workbooks import Sheet
from appendload.refusal import Fix
from appendload.text import shown, some

# Used only where a table's shape proves little, since it has text alone or at most two columns.
_ABOUT_THE_FILE = re.compile(r"notes?|info(rmation)?|read ?me|about|summary|meta ?data|legend|param(eter)?s", re.I)


class SheetToRead(NamedTuple):
    sheet: Sheet
    header: Row | None
    header_line: int
    """0 if the header is on an earlier sheet, or there is none."""


def sheets_named(found: Sequence[Sheet], wanted: str | int) -> list[Sheet]:
    """The sheet with that name or number, or else the visible sheets that fit it as a glob. Raises if there is none."""
    exact = [sheet for number, sheet in enumerate(found, 1) if wanted in (number, sheet.name)]
    named = exact or [
        sheet for sheet in found if sheet.visible and isinstance(wanted, str) and fnmatchcase(sheet.name, wanted)
    ]
    if not named:
        raise BadFile(
            f"it has no sheet {shown(wanted)}, only {_names(found, 5)}.", code="sheet", fixes=[Fix("read.sheet")]
        )
    return named


def _names(found: Sequence[Sheet], limit: int = 50) -> str:
    return some((shown(sheet.name) + ("" if sheet.visible else " (hidden)") for sheet in found), limit)


def choose_sheets(found: Sequence[Sheet], headers: Headers, notes: Notes) -> list[SheetToRead]:
    """Raises `BadFile` if the table could be on several sheets, or seems to go on where it would not be read."""
    choice, wanted = _Choice(headers), headers.contract.read.sheet
    if wanted is None:
        chosen, expected = [choice.with_header(choice.only_table(found))], list(found)
    else:
        named = sheets_named(found, wanted)
        if wanted in (found.index(named[0]) + 1, named[0].name):
            chosen, expected = [choice.with_header(named[0])], []
        else:
            chosen, expected = (
                choice.all_tables(named),
                [sheet for sheet in found if fnmatchcase(sheet.name, str(wanted))],
            )
    read, last, left_out = {table.sheet: table for table in chosen}, None, []
    for sheet in found:
        if sheet in read:
            last = read[sheet]
        elif last and choice.continues(sheet, last):
            problem = f"sheet {_names([sheet])} has no header, and seems to go on with {shown(last.sheet.name)}"
            if sheet in expected:
                fixes = [Fix("read.sheet", "*", "to read both"), Fix("read.sheet", last.sheet.name, "to leave it out")]
                raise BadFile(f"{problem}.", code="sheet", fixes=fixes)
            notes.warn(f'{problem}, but read.sheet leaves it out. To read both, set a glob such as read.sheet = "*".')
        elif sheet in expected and choice.top(sheet):
            if wanted is None and sheet.visible and choice.may_be_more_of_the_table(sheet):
                problem = f"sheet {_names([sheet])} has some of the columns, and may have more of the table."
                fixes = [
                    Fix("read.sheet", chosen[0].sheet.name, "to leave it out"),
                    Fix("read.sheet", "*", "and add its headers to aliases, to read both"),
                ]
                headers.doubt(BadFile(problem, code="sheet", fixes=fixes))
            left_out.append(sheet)
    if left_out:
        notes.detected["unread_sheets"] = [sheet.name for sheet in left_out[:20]]
        these = f"sheet {_names(left_out)} has data and was" if len(left_out) == 1 else ""
        these = these or f"sheets {_names(left_out)} have data and were"
        notes.warn(f"{these} not read. Set read.sheet to a name or a glob that fits just the sheets to read.")
    return chosen


class _Choice:
    def __init__(self, headers: Headers) -> None:
        self._headers, self._has_headers = headers, headers.contract.read.header
        self.top: Callable[[Sheet], list[Row]] = cache(top_rows)
        self._header: Callable[[Sheet], Row] = cache(lambda sheet: declared_header(self.top(sheet), headers))
        self._shapes: dict[Sheet, TableShape] = {}

    def _columns(self, sheet: Sheet) -> set[str]:
        return set().union(*map(self._headers.columns_for, self._header(sheet)[1]))

    def may_be_more_of_the_table(self, sheet: Sheet) -> bool:
        names, (line, header) = self._columns(sheet), self._header(sheet)
        has_key = bool(self._headers.contract.key) and names >= {*self._headers.contract.key}
        # A sheet that explains the columns names them down its side.
        is_only_header = sum(self._headers.score(cells) > 0 for _, cells in self.top(sheet)) == 1
        has_rows = is_only_header and filled_count(header) > 1 and self.top(sheet)[-1][0] > line
        return self._has_headers and has_rows and (has_key or 2 * len(names) >= len(self._headers.wanted) > 0)

    def _is_complete(self, sheet: Sheet) -> bool:
        """Whether the sheet has a header with every column that is not optional."""
        names = self._columns(sheet)
        return bool(names) and all(name in names or column.optional for name, column in self._headers.wanted.items())

    def _shape(self, table: SheetToRead) -> TableShape:
        if table.sheet not in self._shapes:
            header = table.header and (table.header_line, table.header[1])
            self._shapes[table.sheet] = TableShape(self._headers, header, self.top(table.sheet))
        return self._shapes[table.sheet]

    def with_header(self, sheet: Sheet) -> SheetToRead:
        header = self._header(sheet) if self._has_headers else None
        return SheetToRead(sheet, header, header[0] if header else 0)

    def continues(self, sheet: Sheet, table: SheetToRead) -> bool:
        if self._has_headers and (self._is_complete(sheet) or not self._is_complete_header(table)):
            return False
        return self._shape(table).goes_on_in(self.top(sheet)) and not self._is_about_the_file(sheet, table)

    def _is_complete_header(self, table: SheetToRead) -> bool:
        return not table.header_line or self._is_complete(table.sheet)

    def _is_about_the_file(self, sheet: Sheet, table: SheetToRead) -> bool:
        only_text = all(column.kind == "string" for column in self._headers.wanted.values())
        return (only_text or self._shape(table).width <= 2) and bool(_ABOUT_THE_FILE.fullmatch(sheet.name))

    def only_table(self, found: Sequence[Sheet]) -> Sheet:
        fitting = [sheet for sheet in found if sheet.visible]
        if len(fitting) > 1:
            fitting = [sheet for sheet in fitting if self.top(sheet)] or fitting[:1]
        if len(fitting) > 1 and self._has_headers:
            fitting = list(filter(self._is_complete, fitting)) or [
                max(fitting, key=lambda sheet: len(self._columns(sheet)))
            ]
        if len(fitting) != 1:
            fixes = [Fix("read.sheet", "*", "to read them all"), Fix("read.sheet", when="to one of them")]
            rows = [{tuple(cells) for _, cells in self.top(sheet)} for sheet in fitting]
            if any(len(one & other) > max(min(len(one), len(other)) // 2, 1) for one, other in combinations(rows, 2)):
                fullest = max(fitting, key=lambda sheet: len(self.top(sheet)))
                fixes = [Fix("read.sheet", fullest.name, "since they have the same rows"), fixes[0]]
            raise BadFile(f"the table could be on sheet {_names(fitting or found, 5)}.", code="sheet", fixes=fixes)
        return fitting[0]

    def all_tables(self, named: Sequence[Sheet]) -> list[SheetToRead]:
        """Each sheet with its own header, or with that of the sheet before. Covers and notes are left out."""
        chosen: list[SheetToRead] = []
        for sheet in filter(self.top, named):
            if chosen and self._repeats_header_later(sheet, chosen):
                chosen.append(SheetToRead(sheet, chosen[-1].header, 0))
            elif not self._has_headers or self._is_complete(sheet):
                chosen.append(self.with_header(sheet))
            elif chosen and self._takes_header_of(sheet, chosen[-1]):
                chosen.append(SheetToRead(sheet, chosen[-1].header, 0))
            elif 2 * len(self._columns(sheet)) >= len(self._headers.wanted):
                chosen.append(self.with_header(sheet))  # Reading it fails, and names the columns that it lacks.
            elif chosen and not self._is_aside(sheet, chosen[-1]):
                raise BadFile(
                    f"sheet {shown(sheet.name)} has neither the declared columns, nor rows like those of "
                    f"{shown(chosen[-1].sheet.name)}. Add its headers to aliases, or narrow read.sheet."
                )
        return chosen or [self.with_header(max(named, key=lambda sheet: len(self._columns(sheet))))]

    def _repeats_header_later(self, sheet: Sheet, chosen: Sequence[SheetToRead]) -> bool:
        """Whether records come first, and the header only at the next page break. A preamble would be on each sheet."""
        (line, names), first, last = self._header(sheet), chosen[0], chosen[-1]
        above = [row for row in self.top(sheet) if row[0] < line]
        preamble = [row for row in self.top(first.sheet) if row[0] < first.header_line]
        if not last.header or names != last.header[1] or len(above) <= len(preamble) or above[-1][0] < line - 1:
            return False
        return self._shape(last).goes_on_in(above[:1]) and self._shape(last).goes_on_in(above)

    def _takes_header_of(self, sheet: Sheet, table: SheetToRead) -> bool:
        shape, top = self._shape(table), self.top(sheet)
        return shape.has_room_for(top) and not shape.has_other_header(top) and not self._is_aside(sheet, table)

    def _is_aside(self, sheet: Sheet, table: SheetToRead) -> bool:
        return self._shape(table).is_like_notes(self.top(sheet)) or self._is_about_the_file(sheet, table)
