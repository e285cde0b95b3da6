"""Finds subtotals that look like records: the same label recurs, and each time its figure is the sum of a group."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise, product
from typing import NamedTuple

from appendload.formats.rows.pending_rows import PendingRows
from appendload.formats.rows.shapes import Label, Line, Profile, Shape, Verdict
from appendload.formats.rows.sums import Sums

_TRIED_ROWS = 3
_FIGURE_COLUMNS = 2
_LABEL_COLUMNS = 12
_NEAR = 1e-4


class _Group(NamedTuple):
    """The place of a possible subtotal, and the places of the rows that it would be the sum of."""

    total: int
    rows: range


def find_subtotals(pending: PendingRows, profile: Profile, sums: Sums, rows: range) -> list[tuple[Line, Verdict]]:
    """The lines among these first rows that may be subtotals, with the label that they share marked as one."""
    texts = [place for place, shape in enumerate(profile.shapes) if shape is not Shape.NUMBER][:_LABEL_COLUMNS]
    for figure in profile.number_columns[-_FIGURE_COLUMNS:] if texts else ():
        values = sums.values(pending.first_cells(figure, rows.stop)[rows.start :], figure)
        for (first, above), label in product(_first_subtotals(values), texts):
            labels = [cell or "" for cell in pending.first_cells(label, rows.stop)[rows.start :]]
            if not (groups := _labelled_groups(values, labels, first, above)):
                continue
            lines = [pending.part(index).line(index, profile) for index in rows[: len(values)]]
            if verdict := _judge_groups(groups, lines, label, figure):
                for group in groups:
                    lines[group.total].label = Label.BARE, label
                return [(lines[group.total], verdict) for group in groups]
    return []


def _first_subtotals(values: Sequence[float]) -> list[tuple[int, bool]]:
    """Where the first subtotal may be, and whether it is above its group. In most tables there is no such place."""
    if len(values) < 5:
        return []
    running = list(accumulate(values))
    below = [
        (at, False) for at, value in enumerate(values) if -_NEAR < running[at] - 2 * value < _NEAR and at and value
    ]
    twice = 2 * values[0]
    above = twice and any(-_NEAR < total - twice < _NEAR for total in running)
    return below[:_TRIED_ROWS] + ([(0, True)] if above else [])


def _labelled_groups(values: Sequence[float], labels: Sequence[str], first: int, above: bool) -> list[_Group]:
    """The groups that the label of row `first` marks off, if it has their sum each time. Otherwise none."""
    places = [at for at, label in enumerate(labels) if label == labels[first]]
    if not labels[first] or places[0] != first:
        return []
    groups = [group for group in _groups(places, len(values), above) if group.rows]
    agreeing = [
        group for group in groups if abs(values[group.total] - sum(values[group.rows.start : group.rows.stop])) < _NEAR
    ]
    # The last group may go on past the rows that were looked at, or end in a grand total.
    return agreeing if len(agreeing) > 1 and agreeing in (groups, groups[:-1]) else []


def _groups(places: list[int], count: int, above: bool) -> Iterator[_Group]:
    for start, end in pairwise([*places, count] if above else [-1, *places]):
        yield _Group(start if above else end, range(start + 1, end))


def _judge_groups(groups: Sequence[_Group], lines: Sequence[Line], label: int, figure: int) -> Verdict:
    """Never leaves them out, since a payout that follows each day's sales has the same evidence."""
    # A row that repeats a single row is no evidence.
    sums = [lines[group.total] for group in groups if len(group.rows) > 1]
    digits = sum(len("".join(filter(str.isdigit, line.cells[figure])).strip("0")) for line in sums)
    if digits < 2:
        return Verdict.RECORD
    only_repeats = all(
        lines[group.total].cells[place] in (lines[group.rows[0]].cells[place], lines[group.total].cells[label])
        for group in groups
        for place in lines[group.total].words
    )
    return Verdict.UNCLEAR if only_repeats and digits > 2 else Verdict.DOUBTFUL
