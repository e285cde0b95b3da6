"""Guesses the header of a sheet when no columns are declared, from how it differs from the rows below."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import dropwhile, takewhile

from appendload.config import Reading
from appendload.formats.rows.grid_rows import Row, filled_width
from appendload.formats.workbook.sheet_shape import NO_VALUE, filled_count, is_figure, is_labelled

_UNIT = re.compile(r"[(\[].*[)\]]")
_PERIOD = re.compile(r"(19|20)[0-9]{2}(-[0-9]{2}){0,2}")


def likely_header(top: Sequence[Row], read: Reading) -> list[str]:
    """The header's cells. With `read.header` off, they are `column_1`, `column_2` and so on."""
    rows = _table_rows(top, read)
    if not rows:
        return []
    if not read.header:
        return [f"column_{place + 1}" for place in range(max(filled_width(cells) for _, cells in rows))]
    counts = Counter(filled_count(cells) for _, cells in rows)
    usual = max(counts, key=lambda count: (count > 1, counts[count] * count, count))
    # A header often has no name over its first column.
    wide = [(line, cells) for line, cells in rows if 2 * (filled_count(cells[1:]) + 1) > usual]
    wide = list(dropwhile(lambda row: is_labelled(row[1]), wide)) or wide
    figures = _columns_of_figures([cells for _, cells in wide[1:]])
    best, best_rank, records, previous = wide[0][1], (0, 0), 0, wide[0][0]
    for line, cells in wide[:-1]:
        names = _names_over(figures, cells)
        rank = (names, filled_width(cells))
        # Of two rows that look alike, the later is the header only if a blank row sets the earlier apart.
        if names and (rank > best_rank or (rank == best_rank and line > previous + 1)):
            best, best_rank, records = cells, rank, 0
        records, previous = records + (not names), line
        if records > 2 and best_rank[0]:
            break
    if best_rank[0]:
        return best
    widths = Counter(filled_width(cells) for _, cells in wide)
    usual_width = max(widths, key=lambda width: (widths[width], width))
    return next(cells for _, cells in wide if filled_width(cells) >= usual_width)


def _table_rows(top: Sequence[Row], read: Reading) -> list[Row]:
    """The rows that `read.skip` and `read.footer` leave. The footer's pattern may also match a title."""

    def matches(pattern: str | None, row: Row) -> bool:
        return bool(pattern and re.search(pattern, ",".join(row[1][: filled_width(row[1])])))

    rows = dropwhile(lambda row: matches(read.footer, row), (row for row in top if not matches(read.skip, row)))
    return list(takewhile(lambda row: not matches(read.footer, row), rows))


def _columns_of_figures(rows: Sequence[Sequence[str]]) -> list[int]:
    votes: Counter[int] = Counter()
    for cells in rows:
        for place, cell in enumerate(cells):
            if not NO_VALUE.fullmatch(cell):
                votes[place] += 2 if is_figure(cell) else -1
    return [place for place, vote in votes.items() if vote > 0]


def _names_over(figures: Sequence[int], cells: Sequence[str]) -> int:
    """How many columns of figures have a name in this row, or 0 if most do not. Years or days can be names too."""
    over = [cells[place].strip() for place in figures if place < len(cells) and not NO_VALUE.fullmatch(cells[place])]
    names = sum(not is_figure(cell) and not _UNIT.fullmatch(cell) for cell in over)
    periods = {cell for cell in over if _PERIOD.fullmatch(cell)}
    if len(periods) > 1 and names + len(periods) == len(over):
        return len(over)
    return names if 2 * names > len(over) else 0
