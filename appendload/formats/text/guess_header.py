"""Guesses the header of a text file when no columns are declared, from how its rows differ from those below."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, takewhile
from statistics import median
from typing import NamedTuple

from appendload.config import Reading
from appendload.formats import limits
from appendload.formats.rows.grid_rows import Row, filled_width
from appendload.formats.text.dialect import Dialect
from appendload.formats.text.dialect_evidence import is_long_delimiter, is_value, with_quote, with_spacing
from appendload.formats.text.find_dialect import allowed_dialects, long_dialects
from appendload.formats.text.fixed_width import FixedWidth

_COMMON = ",;\t|"
_PERIOD = re.compile(r"(19|20)[0-9]{2}([-/][0-9]{1,2}){0,2}|[0-9]{1,2}/[0-9]{1,2}/[0-9]{2,4}")


class _Guess(NamedTuple):
    dialect: Dialect
    header: Row
    width: int
    """The commonest number of cells in a row."""
    fitting_rows: int
    over_values: bool
    """Whether the header has a name over a column of numbers or times."""


def guess_header(lines: Sequence[str], read: Reading) -> list[str]:
    """The likely header among a file's first lines. With `read.header` off, it is `column_1`, `column_2` and so on."""
    dialects, start = allowed_dialects(lines, read, _COMMON + "~^\x1f\x01")
    lines = _table_lines(lines[start:], read)
    guess = _best_guess(dialects, lines)
    if guess is None:
        return []
    dialect, at = guess.dialect, guess.header[0] - 1
    if not isinstance(dialect, FixedWidth):
        top, data = (lines[at : at + 1], lines[at + 1 :]) if read.header else ([], lines)
        dialect = with_quote(dialect, top, data, filled_width(guess.header[1]))
        guess = _guess(dialect, lines) or guess
    return guess.header[1] if read.header else [f"column_{place + 1}" for place in range(guess.width)]


def _table_lines(lines: Sequence[str], read: Reading) -> list[str]:
    """The lines without those that `read.skip` and `read.footer` leave out."""
    kept = [line for line in lines if not (read.skip and re.search(read.skip, line.rstrip("\r\n")))]
    if footer := read.footer:
        # The footer is only looked for under the header, so it may also match a title.
        def is_table(line: str) -> bool:
            return not re.search(footer, line.rstrip("\r\n"))

        first = next((at for at, line in enumerate(kept) if line.strip() and is_table(line)), 0)
        return list(takewhile(is_table, kept[first:])) or kept
    return kept


def _best_guess(dialects: list[Dialect], lines: Sequence[str]) -> _Guess | None:
    if len(dialects) == 1:
        spaced = dialects[0].delimiter == " " and not isinstance(dialects[0], FixedWidth)
        return _spaced_guess(dialects[0], lines) if spaced else _guess(dialects[0], lines)
    text = "".join(lines)
    guesses = [
        guess
        for dialect in dialects
        if dialect is dialects[0] or dialect.delimiter in text
        if (guess := _guess(dialect, lines))
    ]
    likely = [
        guess for guess in guesses if guess.dialect.delimiter in _COMMON or guess.over_values or guess.header[0] == 1
    ]
    if not likely:
        return None
    best = max(likely, key=_likelihood)
    at = best.header[0] - 1
    for long in long_dialects(best.dialect, lines[at:]):
        if is_long_delimiter(long, best.dialect, lines[at], lines[at + 1 :]):
            return _guess(long, lines)
    if best.width == 1 and (spaced_guess := _spaced_guess(replace(best.dialect, delimiter=" "), lines)):
        # Names and addresses hold spaces too, so it takes rows of one width with a column of numbers.
        below = [line for line in lines[spaced_guess.header[0] :] if line.strip()]
        even = spaced_guess.fitting_rows > len(below) and len(spaced_guess.header[1]) == spaced_guess.width > 1
        if even and spaced_guess.over_values and not (spaced_guess.width == 2 and all(":" in line for line in below)):
            return spaced_guess
    return best


def _likelihood(guess: _Guess) -> tuple[int, ...]:
    """Where both split every row alike, commas are decimal marks, and the semicolon is the delimiter."""
    return guess.width > 1, guess.fitting_rows, guess.dialect.delimiter in ";\t", guess.width


def _spaced_guess(dialect: Dialect, lines: Sequence[str]) -> _Guess | None:
    if not (guess := _guess(replace(dialect, aligned=True), lines)):
        return None
    at = guess.header[0] - 1
    return _guess(with_spacing(dialect, lines[at], lines[at + 1 :], len(guess.header[1])), lines)


def _guess(dialect: Dialect, lines: Sequence[str]) -> _Guess | None:
    """The row that is most like a header, if the lines are split in this dialect."""
    rows = [(line, cells[: limits.COLUMNS + 1]) for line, cells in dialect.rows(lines, 1) if filled_width(cells)]
    if not rows:
        return None
    # A preamble can be longer than a short table, and narrower.
    widths = Counter(len(cells) for _, cells in rows)
    width = max(widths, key=lambda width: (widths[width], width))
    names_first = [row for row in rows if len(row[1]) > width and _is_all_names(row[1]) and row[0] != rows[-1][0]]
    if names_first and all(len(cells) > width for line, cells in rows if line > names_first[0][0]):
        width = len(names_first[0][1])
    wide = [row for row in rows if len(row[1]) >= max(width - 1, min(width, 2))]
    body = [cells for _, cells in wide[len(wide) // 2 :]][-40:]
    typed = {place for place in range(width) if _holds_values(body, place)}
    usual = median(sum(bool(cell.strip()) for cell in cells) for cells in body)
    filled_lines = {line for line, _ in rows}
    following = {row[0]: below[1] for row, below in pairwise(wide)}
    best: tuple[tuple[int, ...], Row] | None = None
    data_rows = 0
    for line, cells in wide:
        if best and (line > limits.LINES_ABOVE_HEADER + 1 or (best[0][0] and best[0][1] and data_rows > 1)):
            break
        names = _names_over_values(cells, typed) if line != wide[-1][0] or not best else 0
        filled = sum(bool(cell.strip()) for cell in cells[1:]) + 1
        is_first_of_table = names > 0 and line + 1 in filled_lines
        is_about_the_file = _is_label_and_value(cells, typed) or _is_remark(cells, following.get(line), typed)
        rank = (names > 0, not is_about_the_file, names, filled * 2 > usual, is_first_of_table)
        if best is None or rank > best[0]:
            best, data_rows = (rank, (line, cells)), 0
        elif not names:
            data_rows += 1
    assert best is not None
    return _Guess(dialect, best[1], width, widths[width], bool(best[0][0]))


def _is_remark(cells: Sequence[str], below: Sequence[str] | None, typed: set[int]) -> bool:
    """Whether the row is a comment or a control line, such as "HDR,SALES,20260105", with names under it."""
    is_odd = cells[0].startswith(("#", "//")) or any(is_value(cell) and not _PERIOD.fullmatch(cell) for cell in cells)
    return is_odd and below is not None and _is_all_names(below) and (not typed or _names_over_values(below, typed) > 0)


def _is_all_names(cells: Sequence[str]) -> bool:
    return filled_width(cells) > 1 and not any(map(is_value, cells))


def _holds_values(body: Sequence[Sequence[str]], place: int) -> bool:
    cells = [row[place] for row in body if place < len(row) and row[place].strip()]
    return bool(cells) and sum(map(is_value, cells)) * 2 >= len(cells)


def _names_over_values(cells: Sequence[str], typed: set[int]) -> int:
    """How many columns of numbers or times have a name in this row. Years or dates across the top are names too."""
    over = [cells[place].strip() for place in sorted(typed) if place < len(cells) and cells[place].strip()]
    periods = {cell for cell in over if _PERIOD.fullmatch(cell)}
    names = sum(not is_value(cell) for cell in over)
    return names + len(periods) if len(periods) > 1 and names + len(periods) == len(over) else names


def _is_label_and_value(cells: Sequence[str], typed: set[int]) -> bool:
    """Whether the row is like "Account:,12345", which describes the file."""
    filled = [(place, cell.strip()) for place, cell in enumerate(cells) if cell.strip()]
    if filled[0][1].endswith(":"):
        return len(filled) == 1 < len(cells) or not all(cell.endswith(":") for _, cell in filled)
    return len(filled) == 2 and filled[1][0] not in typed and is_value(filled[1][1])
