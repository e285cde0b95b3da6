"""Leaves a line out of a table on proof that it is no record, and fails the file on doubt.

There are two proofs, and neither needs a language. The line's figures are the sums of the rows that it closes, beyond
chance. Or it cannot be a record under the contract, and stands outside the table.

Only the first rows, the last rows and those that `SignSearch` turns up are looked at. No verdict depends on where one
grid ends and the next begins.
"""

import heapq
from collections.abc import Iterable, Iterator
from itertools import groupby, islice, pairwise

from appendload.formats.faults import ASK_SUPPLIER, BadFile, Notes
from appendload.formats.header import Headers
from appendload.formats.rows import doubts
from appendload.formats.rows.grid_rows import Grid
from appendload.formats.rows.left_out import doubtful, note_left_out, setting_for, shown_line
from appendload.formats.rows.lines import Contrast, Line, TableColumns
from appendload.formats.rows.sums import Agreement, Sums
from appendload.formats.rows.waiting_rows import Part, SignSearch, WaitingRows
from appendload.refusal import Fix
from appendload.text import counted

EDGE_ROWS = 500  # How many last rows can be a footer, and how many first rows are searched for a subtotal.
_NEIGHBOURS = 8
# Odds against chance at which figures that agree are proof.
_IF_NO_RECORD, _IF_UNLIKE_A_RECORD = 10, 10_000


class RecordFilter:
    """Filters one table. It keeps grids back until it is known that they are not the table's end."""

    def __init__(self, headers: Headers, columns: TableColumns, has_header: bool, notes: Notes) -> None:
        self._headers, self._columns, self._has_header, self._notes = headers, columns, has_header, notes
        self._rows = WaitingRows(columns)
        self._next = 0  # The index of the first row that is not judged yet.
        self._above: list[Line] = []  # The last records of the parts that have gone, the nearest first.
        self._first: Contrast | None = None
        self._subtotal: int | None = None
        self._footer: Contrast | None = None  # The first of the last lines that are no records.
        self._gaps_of_totals: list[list[int]] = []  # Of those that were proven.
        self._has_started = False
        self.left_out: list[int] = []
        self.hints: dict[int, Fix] = {}
        """By line, the setting for a bad row that may be no record at all."""

    def grids(self, grids: Iterable[Grid]) -> Iterator[Grid]:
        rows = self._rows
        for grid in grids:
            if (part := rows.add(grid)) and self._has_started:
                self._sums.add(part.start, part.grid)
            while rows.parts and rows.count - rows.parts[0].end > EDGE_ROWS:
                self._start()
                self._judge_middle(first := rows.parts[0], first.end)
                self._above = self._records_above(first.end)
                self._sums.forget_before(first.end)
                yield rows.release()
        if rows.parts:
            self._start()
            self._judge_end()
        while rows.parts:
            yield rows.release()

    def _records_above(self, index: int) -> list[Line]:
        rows = self._rows
        indexes = (at for at in range(index - 1, rows.parts[0].start - 1, -1) if not self._is_left_out(at))
        return [*map(rows.line, islice(indexes, _NEIGHBOURS)), *self._above][:_NEIGHBOURS]

    def _is_left_out(self, index: int) -> bool:
        part = self._rows.part(index)
        return index - part.start in part.left_out

    def _against_above(self, index: int) -> Contrast:
        return Contrast(self._rows.line(index), self._records_above(index), self._search.often_empty(index))

    def _against_below(self, index: int) -> Contrast:
        below = range(index + 1, min(index + 1 + _NEIGHBOURS, self._rows.count))
        return Contrast(self._rows.line(index), list(map(self._rows.line, below)))

    def _leave_out(self, seen: Contrast, kind: str, at_end: bool = False) -> None:
        line, part = seen.line, self._rows.part(seen.line.index)
        part.left_out.add(line.index - part.start)
        self._sums.leave_out(line)
        self.left_out.append(line.number)
        note_left_out(line, kind, self._notes)
        if at_end:
            self._footer = self._footer or seen
        elif not line.is_drawn and len(self._notes.layout.skips) < 10:
            self._notes.layout.skips.append(setting_for(seen, False, self._notes).value)

    def _doubt(self, seen: Contrast, kind: str, at_end: bool = False) -> None:
        """A line that cannot be a record is a bad row, which `max_bad_rows` may allow."""
        leave_out = setting_for((at_end and self._footer) or seen, at_end, self._notes)
        if seen.line.cannot_be_a_record:
            self.hints[seen.line.number] = leave_out._replace(when="if it is not data")
        else:
            self._headers.doubt(doubtful(seen.line, kind, leave_out))

    # The first rows.

    def _start(self) -> None:
        if self._has_started:
            return
        self._has_started, rows = True, self._rows
        first_lines = list(map(rows.line, range(min(rows.count, _NEIGHBOURS + 2))))
        is_european = self._notes.detected.get("delimiter") == ";"
        self._sums = Sums(first_lines, self._headers.contract.read.decimal or ("," if is_european else "."))
        self._search = SignSearch(first_lines)
        for part in rows.parts:
            self._sums.add(part.start, part.grid)
        while self._has_header and self._next < min(rows.count, 3) and self._is_part_of_header(self._next):
            self._next += 1
        if self._columns.count > 1 and self._next < rows.count - 1:
            self._judge_first(self._against_below(self._next))

    def _is_part_of_header(self, index: int) -> bool:
        """Leaves out a rule, or a row of units: it has only words that no record could have there, or brackets."""
        seen = self._against_below(index)
        line = seen.line
        units = [place for place in line.filled if place in line.misfits or line.cells[place][0] in "(["]
        is_garbled = 0 in line.misfits and len({line.cells[place] for place in line.misfits}) < 2
        is_units = bool(line.misfits) and units == line.filled and not is_garbled and not line.has_wrong_width
        if line.is_drawn or (is_units and any(not other.cannot_be_a_record for other in seen.neighbours)):
            self._leave_out(seen, "rule" if line.is_drawn else "row of units")
            return True
        return False

    def _judge_first(self, seen: Contrast) -> None:
        """A total above its rows is never proven, since they are passed on before the last one is read."""
        self._first, start, end = seen, seen.line.index, min(self._rows.count, EDGE_ROWS)
        if self._has_header and doubts.may_be_a_second_header(seen):
            self._doubt(seen, "second header")
        elif doubts.may_be_a_total(seen, Agreement(), self._sums, bool(seen.gaps)):
            self._doubt(seen, "total")
        self._doubt_recurring(seen, start, end, is_above=True)
        if (index := self._sums.first_subtotal(start, end)) is not None:
            self._subtotal = index
            self._doubt_recurring(self._against_above(index), start, end, is_above=False)

    def _doubt_recurring(self, seen: Contrast, start: int, end: int, is_above: bool) -> None:
        """Small subtotals that fill every column prove little each. Their label recurs, each time with a sum."""
        label = doubts.label_of(seen)
        if label is None or seen.gaps or not doubts.is_shaped_like_a_total(seen) or not self._sums.is_largest(seen):
            return
        cells = (cell for part in self._rows.parts for cell in part.grid.columns[label][: max(end - part.start, 0)])
        indexes = [at for at, cell in enumerate(cells) if cell.as_py() == seen.line.cells[label]]
        runs = pairwise([*indexes, end] if is_above else [start - 1, *indexes])
        odds = 1.0
        for before, after in runs if len(indexes) > 1 else ():
            total = self._against_below(before) if is_above else self._against_above(after)
            found = self._sums.between(total, before + 1, after)
            odds *= 0 if found.differing or found.small else found.odds if after - before > 2 else bool(found.odds)
            if odds >= doubts.ALONE:
                self._doubt(seen, "total")
            if not 0 < odds < doubts.ALONE:
                return

    # The rows between.

    def _judge_middle(self, part: Part, end: int) -> None:
        signs: Iterable[tuple[int, tuple[str, int]]] = self._search.signs(part.grid) if self._columns.count > 1 else ()
        if self._subtotal is not None and part.start <= self._subtotal < part.end:
            signs = heapq.merge(signs, [(self._subtotal - part.start, ("sum", 0))])
        for place, own in groupby(signs, lambda found: found[0]):
            rare = [sign for _, sign in own if self._search.is_rare(sign)]
            is_first = bool(self._first and part.start + place == self._first.line.index)
            if not rare or is_first or not self._next <= part.start + place < end:
                continue
            if not self._judge(self._against_above(part.start + place), at_end=False):
                self._search.note_record(rare)

    def _judge(self, seen: Contrast, at_end: bool, is_set_apart: bool = False) -> bool:
        """True if the line is left out."""
        line, sums = seen.line, self._sums
        is_odd = not at_end or _stands_out(seen) or doubts.claims_a_figure(seen)
        is_worth_adding = (is_odd and doubts.is_shaped_like_a_total(seen)) or (at_end and sums.may_be_a_sum(seen))
        agreement = sums.above(seen) if seen.figures and is_worth_adding else Agreement()
        if line.is_drawn:
            self._leave_out(seen, "rule", at_end)
            return True
        if self._is_proven_total(seen, agreement, at_end):
            self._leave_out(seen, "total", at_end)
            self._gaps_of_totals = [seen.gaps, *self._gaps_of_totals[:9]]
            return True
        if line.cannot_be_a_record and doubts.claims_a_figure(seen) and (agreement.differing or not agreement.odds):
            self._refuse_figure(seen, at_end, "are not the count or the sums of the rows above it")
        # Where read.footer has ended the data, it has said what the last rows are.
        at_end = at_end and "footer_line" not in self._notes.detected
        if doubts.may_be_a_total(seen, agreement, sums, at_end) or self._is_like_the_totals(seen):
            self._doubt(seen, "total", at_end)
        elif doubts.may_be_a_remark(seen, is_set_apart or self._is_set_apart(seen), at_end):
            self._doubt(seen, "remark", at_end)
        return False

    def _is_proven_total(self, seen: Contrast, agreement: Agreement, at_end: bool) -> bool:
        line, odds = seen.line, agreement.odds
        if agreement.differing or not doubts.is_shaped_like_a_total(seen):
            return False
        if odds and not agreement.small and self._is_like_the_totals(seen):
            return True
        if line.misfits or line.has_wrong_width:
            is_unlike = bool(seen.gaps) or line.has_wrong_width
            return odds >= _IF_NO_RECORD * 100**agreement.small or (is_unlike and odds > 1 and not agreement.small)
        # A record may close those above it, as a payment does with its invoices, or a kit with its parts. So a name of
        # its own is believed among the records, and at the end if it is a code.
        if seen.own and (not at_end or any(map(str.isdigit, line.cells[seen.own[0]]))):
            return False
        # A closing balance is the sum of the rows too, if the opening one is taken for a record.
        opening = self._first if self._first and agreement.start <= self._first.line.index else None
        if opening and opening.gaps and doubts.is_shaped_like_a_total(opening):
            return False
        is_unlike = bool(seen.gaps or seen.strays) or (agreement.agreeing > 1 and not seen.repeats)
        return is_unlike and odds >= _IF_UNLIKE_A_RECORD * 100**agreement.small

    def _is_like_the_totals(self, seen: Contrast) -> bool:
        """Whether it has the gaps of a total that was proven, and nothing of its own but figures."""
        return bool(seen.gaps and seen.figures) and seen.gaps in self._gaps_of_totals and not seen.own

    def _is_set_apart(self, seen: Contrast) -> bool:
        """A blank row means nothing in a table that has them between its records."""
        return seen.line.after_blank and 2 * sum(other.after_blank for other in seen.neighbours) < len(seen.neighbours)

    def _refuse_figure(self, seen: Contrast, at_end: bool, how: str) -> None:
        leave_out = setting_for((at_end and self._footer) or seen, at_end, self._notes)
        problem = f"the figures in {shown_line(seen.line)} {how}, so rows may be missing. {ASK_SUPPLIER}."
        fix = leave_out._replace(when="if it states something else")
        self._headers.doubt(BadFile(problem, seen.line.number, "stated_figure", [fix]))

    # The last rows.

    def _judge_end(self) -> None:
        rows, start = self._rows, self._rows.count - 1
        earliest = max(self._next, rows.count - EDGE_ROWS, rows.parts[0].start)
        while start > earliest and self._may_be_in_footer(start) and self._may_be_in_footer(start - 1):
            start -= 1
        # Averages and the like may follow a total, and look like records.
        for index in range(start - 1, max(start - _NEIGHBOURS, earliest + 1), -1):
            if not doubts.is_shaped_like_a_total(self._against_above(index + 1)):
                break
            if doubts.claims_a_figure(seen := self._against_above(index)) and self._sums.is_largest(seen):
                start = index
        for part in rows.parts:
            self._judge_middle(part, start)
        outside = rows.count  # From here on, no line can be a record.
        while outside > earliest and self._is_no_record(rows.line(outside - 1)):
            outside -= 1
        is_set_apart = False
        for index in range(max(start, self._next), rows.count):
            seen = self._against_above(index)
            is_set_apart = is_set_apart or self._is_set_apart(seen) or bool(self._footer)
            if index >= outside and self._is_proven_footer(seen, is_set_apart):
                self._leave_out(seen, "footer", at_end=True)
            elif self._columns.count > 1 and not self._judge(seen, True, is_set_apart):
                self._judge_last(seen)
                is_set_apart = is_set_apart and seen.line.cannot_be_a_record
        if self._footer and "footer_line" not in self._notes.detected:
            self._notes.layout.footer = self._footer.line.number, setting_for(self._footer, True, self._notes).value
        if (first := self._first) and doubts.is_shaped_like_a_total(first) and self._sums.is_largest(first):
            agreement = self._sums.below(first, rows.count)
            if doubts.may_be_a_total(first, agreement, self._sums, at_edge=False):
                self._doubt(first, "total")

    def _judge_last(self, seen: Contrast) -> None:
        """For one of the last lines that stays. Under a total or a rule, only a row like the records can be one."""
        is_lone = len(seen.line.filled) == 1 and not seen.has_values
        may_be_more = _stands_out(seen) or doubts.is_shaped_like_a_total(seen)
        if (self._footer and may_be_more) or (seen.line.cannot_be_a_record and is_lone):
            self._doubt(seen, "remark", at_end=True)
        elif not seen.line.cannot_be_a_record:
            self._footer = None

    def _may_be_in_footer(self, index: int) -> bool:
        line = self._rows.line(index)
        if self._columns.count == 1:
            return self._is_no_record(line)
        first = [self._first.line, *self._first.neighbours] if self._first else []
        seen = Contrast(line, [other for other in first if other.index < index and len(other.filled) > 1][:2])
        return _stands_out(seen) or line.is_drawn or doubts.claims_a_figure(seen)

    def _is_no_record(self, line: Line) -> bool:
        """In one column any text can be a record, but for a count of the rows under a blank one."""
        is_count = line.after_blank and doubts.stated_count(line) is not None
        return line.cannot_be_a_record or line.is_drawn or (self._columns.count == 1 and is_count)

    def _is_proven_footer(self, seen: Contrast, is_set_apart: bool) -> bool:
        """For a line that cannot be a record, with no record under it."""
        line, records = seen.line, self._sums.records_before(seen.line)
        stated = doubts.stated_count(line)
        if stated not in (None, records) or doubts.may_count_more_rows(line, records):
            self._refuse_figure(seen, True, f"do not agree with the {counted(records, 'row')} above it")
        if stated is not None:
            return True
        if self._columns.count == 1 or doubts.claims_a_figure(seen):
            return False
        # Words alone where a number belongs are no record that was cut short, nor the rest of a text above.
        is_prose = line.filled == line.misfits == [0] and " " in line.text and records > 0
        if is_prose and self._columns.count - 1 in self._columns.typed:
            return True
        if self._footer and self._footer.figures and doubts.is_shaped_like_a_total(seen):
            return True
        # A damaged record has a word or two in several cells, or a code in one.
        is_lone = len(line.filled) == 1 and bool(line.misfits or self._footer or " " in line.text)
        is_note = is_lone or len(line.text.split()) > 2 * len(line.filled) or line.cells[0].endswith(":")
        return is_set_apart and is_note and not seen.has_values


def _stands_out(seen: Contrast) -> bool:
    return seen.line.cannot_be_a_record or len(seen.line.filled) == 1 or bool(seen.gaps or seen.strays) or seen.is_bare
