"""Takes the lines that are not records out of a table: rules, units, totals, remarks and trailers.

Only the first rows, the last rows and the few that a vectorised search turns up are looked at one by one. Each
verdict depends on a line's place in the table, and never on where one grid ends and the next begins.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import takewhile

from appendload.config import Contract
from appendload.formats.faults import Notes
from appendload.formats.rows import footer
from appendload.formats.rows.grid_rows import Grid
from appendload.formats.rows.left_out import LeftOut
from appendload.formats.rows.pending_rows import Part, PendingRows
from appendload.formats.rows.recurring import find_subtotals
from appendload.formats.rows.search import Search
from appendload.formats.rows.shapes import Label, Line, Profile, Verdict
from appendload.formats.rows.sums import Agreement, Sums
from appendload.formats.rows.totals import Evidence, judge_together, judge_total, may_be_total, missing_date
from appendload.formats.rows.under_header import is_rule, judge_units, underlines
from appendload.refusal import advice

EDGE_ROWS = 500  # How many last rows can be a footer, and how many first rows a total above them is checked against.
_PROFILED_ROWS = 20
_UNLABELLED_RUN = 2000  # The most rows that a subtotal with no label is checked against.


class RecordFilter:
    """Filters one table. It holds grids back until it is known that they are not the table's end."""

    def __init__(
        self, contract: Contract, places: dict[str, int], names: Sequence[str], count: int, notes: Notes
    ) -> None:
        self._contract, self._places, self._names, self._count = contract, places, names, count
        self._notes, self._left_out = notes, LeftOut(notes, bool(contract.read.widths))
        self._pending = PendingRows()
        self._rows = self._next = 0  # How many rows have come, and the index of the first that is not judged yet.
        self._started = self._after_totals = False
        self._last_record: Line | None = None
        self._last_judged = -1
        self._unproven_first: Line | None = None
        self._first: Line | None = None  # The first record.
        self._subtotals: dict[int, tuple[Line, Verdict]] = {}  # By index, those that recur and are not left out yet.
        self.dropped_lines: list[int] = []
        self.bad_rows: dict[int, str] = {}
        """By line, the true reason to reject a row whose values would be refused anyway."""

    def grids(self, grids: Iterable[Grid]) -> Iterator[Grid]:
        """The grids with only their records. Raises `BadFile` if a line could equally be data or not."""
        after_blank = False
        for grid in grids:
            blank = grid.blank_places()
            apart = {place - before for before, place in enumerate(blank)} | ({0} if after_blank else set())
            part = Part(grid.without(blank), self._rows, apart)
            after_blank = len(part.grid.lines) in apart
            if part.end > part.start:
                self._pending.append(part)
                self._rows = part.end
                if self._started:
                    self._sums.add(part.start, part.grid)
            while self._pending and self._rows - self._pending[0].end > EDGE_ROWS:
                self._start()
                self._judge_middle(self._pending[0], self._pending[0].end)
                yield self._release()
        if self._pending:
            self._start()
            self._judge_end()
        self._left_out.finish()
        while self._pending:
            yield self._release()

    def _release(self) -> Grid:
        part = self._pending.popleft()
        if self._last_judged < part.end - 1:
            self._last_record = self._record_before(part.end, part)
            self._last_judged = part.end - 1
        self._sums.forget_before(part.end)
        return part.grid.without(part.dropped)

    def _line(self, index: int, part: Part | None = None) -> Line:
        return (part or self._pending.part(index)).line(index, self._profile)

    def _record_before(self, index: int, part: Part | None = None) -> Line | None:
        """The nearest record above a row, given that all the rows above it have been judged."""
        return self._last_record if index - 1 <= self._last_judged else self._line(index - 1, part)

    def _drop(self, line: Line, kind: str) -> None:
        part = self._pending.part(line.index)
        part.dropped.add(line.index - part.start)
        self._subtotals.pop(line.index, None)
        self._left_out.add(line, kind)
        self.dropped_lines.append(line.number)

    def _pass(self, line: Line, is_record: bool) -> None:
        """Moves on past a line that has been judged."""
        self._last_record = line if is_record else self._record_before(line.index)
        self._last_judged, self._next = line.index, line.index + 1
        if is_record:
            self._search.note_record(line)
        else:
            self._sums.leave_out(line)

    def _apply(self, line: Line, verdict: Verdict, kind: str, at_end: bool = False) -> None:
        if verdict is Verdict.LEFT_OUT:
            self._drop(line, kind)
        elif verdict is Verdict.RECORD or self._profile.cannot_load(line):
            return
        elif verdict is Verdict.UNCLEAR and not self._contract.read.footer:
            raise self._left_out.unclear(line, kind, at_end)
        else:
            self._left_out.doubt(line, kind, at_end)

    # The first rows.

    def _start(self) -> None:
        if self._started:
            return
        self._started = True
        rows = self._pending.first_rows(_PROFILED_ROWS)
        profiled = [[] if is_rule(cells, self._names) else cells for cells in rows]
        first = next((at for at, cells in enumerate(profiled) if cells), 0)
        breaks = (part.start + place for part in self._pending for place in part.after_blank)
        unbroken = min((index for index in breaks if index > first), default=len(rows))
        whole = self._rows <= _PROFILED_ROWS
        self._profile = Profile(self._contract, self._places, self._count, profiled, unbroken, whole)
        self._sums = Sums(self._profile, self._contract.read.decimal, self._notes.detected.get("delimiter"))
        self._search = Search(self._profile)
        for part in self._pending:
            self._sums.add(part.start, part.grid)
        if self._names and not profiled[0]:
            self._drop(line := self._line(0), "rule")
            self._pass(line, False)
        if self._count > 1:
            self._judge_units()
            while self._next < min(self._rows - 1, _PROFILED_ROWS) and self._judge_first():
                pass
            start = sum(len(part.dropped) for part in self._pending)
            if start < self._rows:
                self._first = self._line(start)
                found = find_subtotals(self._pending, self._profile, self._sums, range(start, EDGE_ROWS))
                self._subtotals = {line.index: (line, verdict) for line, verdict in found}

    def _judge_units(self) -> None:
        if not self._names or self._next >= self._rows - 1:
            return
        line = self._line(self._next)
        verdict = judge_units(line, self._profile)
        if verdict is Verdict.DOUBTFUL and self._profile.cannot_load(line):
            self.bad_rows[line.number] = (
                "has words where the other rows have numbers "
                f"(if it is a row of units or a second header, {advice([self._left_out.setting_for(line, False)])})"
            )
        self._apply(line, verdict, "row of units")
        if verdict is Verdict.LEFT_OUT:
            self._pass(line, False)

    def _judge_first(self) -> bool:
        """Judges the first record as the total of those below it. True if it was left out."""
        line, profile = self._line(self._next), self._profile
        gaps = profile.gaps(line)
        if not may_be_total(line, profile) or not (line.label[0] or gaps or profile.misfits(line)):
            return False
        below = [profile.line(at, 0, cells) for at, cells in enumerate(self._pending.first_rows(EDGE_ROWS))][
            line.index + 1 :
        ]
        records = [one for one in below if one.label[0] < Label.PLAIN and not (one.label[0] and profile.gaps(one))]
        figures = [self._sums.figures(one) for one in records]
        totals = {place: sum(one.get(place, 0) for one in figures) for place in profile.number_columns}
        sums = self._sums.compare(line, totals, len(records))
        if self._rows > EDGE_ROWS and not sums.too_small:
            sums, self._unproven_first = Agreement(known=False), line
        rare = [place for place in gaps if 10 * sum(not one.cells[place] for one in records) <= len(records)]
        evidence = Evidence(sums, next(iter(records), None), rare, self._after_totals, len(records))
        at_edge = sums.rows > 1 or (not sums.known and bool(rare))
        verdict = judge_total(line, profile, evidence, at_edge)
        self._apply(line, verdict, "total")
        self._pass(line, verdict is not Verdict.LEFT_OUT)
        if verdict is Verdict.LEFT_OUT:
            self._unproven_first = None
        return verdict is Verdict.LEFT_OUT

    # The rows between.

    def _judge_middle(self, part: Part, end: int) -> None:
        """Judges those of the part's rows before `end` that have a rare gap or a label."""
        if self._count < 2:
            return
        for place in self._search.places(part.grid):
            if part.start + place >= end:
                break
            if part.start + place >= self._next:
                line = self._line(part.start + place, part)
                verdict = self._judge_total(line, _UNLABELLED_RUN)[0]
                self._apply(line, verdict, "total")
                if not verdict and footer.is_stray_remark(line, self._profile):
                    self._apply(line, Verdict.UNCLEAR, "remark")
                self._after_totals |= verdict is Verdict.LEFT_OUT
                self._pass(line, verdict is not Verdict.LEFT_OUT)

    def _judge_total(self, line: Line, unlabelled_run: int | None) -> tuple[Verdict, Verdict]:
        """The verdict if records follow the line, and the verdict if none does."""
        profile = self._profile
        if not may_be_total(line, profile):
            return Verdict.RECORD, Verdict.RECORD
        records = self._sums.records_before(line)
        rare = self._search.rare_gaps(line, records)
        plain = not line.label[0] and not rare and not profile.misfits(line)
        if plain and (unlabelled_run or len(line.numbers) < 2 or records > _UNLABELLED_RUN):
            return Verdict.RECORD, Verdict.RECORD
        sums = self._sums.above(line, None if line.label[0] else unlabelled_run)
        evidence = Evidence(sums, self._record_before(line.index), rare, self._after_totals, records)
        return judge_total(line, profile, evidence, False), judge_total(line, profile, evidence, True)

    # The last rows.

    def _judge_end(self) -> None:
        tail = [] if self._contract.read.footer else self._tail()
        for part in self._pending:
            self._judge_middle(part, tail[0].index if tail else self._rows)
        if self._count < 2:
            self._drop_row_count(tail)
        elif tail:
            self._judge_tail(tail)
            self._judge_dashes(tail)
        for line, verdict in self._subtotals.values():
            self._apply(line, verdict, "total")
        if (first := self._unproven_first) and self._sums.below(first, self._rows).digits >= 3:
            self._apply(first, Verdict.UNCLEAR, "total")

    def _drop_first(self, first: Line, kind: str) -> None:
        """Leaves out a first row that the last rows show not to be a record. In a long table it is too late to."""
        self._apply(first, Verdict.LEFT_OUT if self._rows <= EDGE_ROWS else Verdict.UNCLEAR, kind)

    def _judge_dashes(self, tail: list[Line]) -> None:
        """Single dashes under names of one letter are a rule if the count under the table leaves them out."""
        first = self._first
        if not first or first.index or not underlines(first.cells, self._names):
            return
        if any(footer.stated_count(line) == line.index - 1 for line in tail):
            self._drop_first(first, "rule")

    def _closes_balance(self, line: Line) -> bool:
        """Whether it and the first row alone have no date, and the rows between lead from the one to the other."""
        first, place = self._first, missing_date(line, self._profile)
        if not first or place is None or place != missing_date(first, self._profile) or self._search.gaps[place] > 1:
            return False
        sums = self._sums.above(line)
        return sums.rows == self._sums.records_before(line) > 2 and sums.digits > 2

    def _doubt_undated(self, last: Line) -> None:
        """Warns of a first or last record with no date, if all the others have one."""
        ends = [line for line in (self._first, last) if line] if last.index > 1 else []
        places = [missing_date(line, self._profile) for line in ends]
        for line, place in zip(ends, places, strict=True):
            if place is not None and self._search.gaps[place] <= places.count(place):
                self._apply(line, Verdict.DOUBTFUL, "balance")

    def _tail(self) -> list[Line]:
        """The last lines that stand out, and the one above them."""
        lines: list[Line] = []
        most = EDGE_ROWS if self._count > 1 else 3
        for index in reversed(range(max(self._next, self._rows - most), self._rows)):
            lines.append(self._line(index))
            if not footer.stands_out(lines[-1], self._profile):
                break
        return lines[::-1]

    def _drop_row_count(self, tail: list[Line]) -> None:
        """In one column any text can be a record, but for a count such as "(2 rows affected)" that is right."""
        for at, line in enumerate(tail):
            rest = tail[at + 1 :]
            if footer.stated_count(line) == self._sums.records_before(line) and all(": " in one.text for one in rest):
                self._notes.detected["footer_line"] = line.number
                for one in (line, *rest):
                    self._drop(one, "footer")
                return

    def _judge_tail(self, tail: list[Line]) -> None:
        profile, set_apart, under_total = self._profile, False, False
        in_middle: list[Verdict] = []
        at_end: list[Verdict] = []
        kinds: list[str] = []
        apart: list[bool] = []
        shared: dict[int, Verdict] = {}
        closing = None
        for at, line in enumerate(tail):
            if line.index not in shared and (
                run := list(takewhile(lambda one: one.label[0] and one.numbers, tail[at:]))
            ):
                verdict = judge_together(run, profile, self._sums.add_up_to_all(run))
                shared |= {one.index: verdict for one in run}
            records = self._sums.records_before(line)
            set_apart = set_apart or (line.after_blank and records > 0)
            middle, total = self._judge_total(line, None)
            if closing is None and self._closes_balance(line):
                closing, total = at, Verdict.LEFT_OUT
            total = max(total, shared.get(line.index, Verdict.RECORD))
            total = max(total, footer.judge_after_total(line, profile) if under_total else total)
            remark = max(
                footer.judge_remark(line, profile, set_apart, records),
                footer.judge_trailer(line, profile, records, partial(self._sums.above, line)),
            )
            verdict = max(total, remark)
            in_middle.append(middle)
            at_end.append(verdict)
            kinds.append("balance" if at == closing else "total" if total >= remark and total else "footer")
            apart.append(set_apart)
            left_out = verdict is Verdict.LEFT_OUT
            if total is Verdict.LEFT_OUT:
                under_total = self._after_totals = True
            elif not left_out and (len(line.filled) > 1 and not footer.is_only_words(line, profile)):
                set_apart = under_total = False
            set_apart = set_apart or left_out
            self._pass(line, not left_out)
        start = footer.footer_start(tail, at_end, apart, profile)
        for at, line in enumerate(tail[:start]):
            if at == start - 1:
                self._apply(line, at_end[at], kinds[at], at_end=True)
            elif in_middle[at]:
                self._apply(line, in_middle[at], "total")
            elif at_end[at] is Verdict.DOUBTFUL and apart[at] and all(apart[at:]):
                self._apply(line, Verdict.DOUBTFUL, kinds[at], at_end=True)
            elif at_end[at] >= Verdict.UNCLEAR:
                self._apply(line, Verdict.UNCLEAR if apart[at] else Verdict.DOUBTFUL, kinds[at], at_end=True)
        if self._first and closing is not None and closing >= start:
            self._drop_first(self._first, "balance")
        elif start:
            self._doubt_undated(tail[start - 1])
        for line, kind in zip(tail[start:], kinds[start:], strict=True):
            self._notes.detected.setdefault("footer_line", line.number)
            self._drop(line, kind)
