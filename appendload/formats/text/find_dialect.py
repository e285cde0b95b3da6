"""Finds the dialect and the header line of a text file, by looking for the declared columns."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from appendload.config import Reading
from appendload.formats import limits
from appendload.formats.faults import ASK_SUPPLIER, BadFile
from appendload.formats.header import Headers
from appendload.formats.rows.grid_rows import Row, filled_width
from appendload.formats.text.dialect import Dialect
from appendload.formats.text.dialect_evidence import (
    DELIMITERS,
    delimiter_with_mark,
    fitting_rows,
    is_long_delimiter,
    long_delimiters,
    widths_if_fixed,
    with_quote,
    with_spacing,
)
from appendload.formats.text.fixed_width import FixedWidth
from appendload.refusal import Fix
from appendload.text import counted

NO_DELIMITER = (
    Fix("read.widths", when="if its columns have fixed widths"),
    Fix("read.delimiter", when="if they have a delimiter, such as a space"),
)


class _Candidate(NamedTuple):
    dialect: Dialect
    header: Row
    data_start: int
    score: int


def allowed_dialects(lines: Sequence[str], read: Reading, delimiters: str) -> tuple[list[Dialect], int]:
    """The dialects to choose from, and how many lines a `sep=` line takes. `delimiters` is for when none is stated."""
    if read.widths:
        return [FixedWidth(widths=read.widths)], 0
    sep_line = re.fullmatch(r'"?sep=([\x01-\x7f]|[|~^:]{2,8})"?[,;\t]*', lines[0].rstrip("\r\n"), re.I)
    stated = sep_line[1] if sep_line else read.delimiter or ("\t" if read.format == "tsv" else None)
    escape = "" if read.escape == read.quote else read.escape or ""
    choices = [stated] if stated else list(delimiters)
    dialects = [Dialect(choice, read.quote, escape) for choice in choices if choice not in (read.quote, escape)]
    if not dialects:
        raise BadFile(
            "the delimiter is the same character as the quote or the escape.",
            1,
            "dialect",
            [Fix("read.delimiter"), Fix("read.quote"), Fix("read.escape")],
        )
    return dialects, 1 if sep_line else 0


def long_dialects(like: Dialect, lines: Sequence[str]) -> list[Dialect]:
    """Dialects with a delimiter of several characters that the first of the lines could have."""
    return [replace(like, delimiter=run) for run in long_delimiters(lines) if not {like.quote, like.escape} & set(run)]


def find_header(lines: Sequence[str], headers: Headers) -> tuple[Dialect, Row | None, int]:
    """The dialect, the header, and how many of the lines come before the data."""
    read = headers.contract.read
    dialects, start = allowed_dialects(lines, read, DELIMITERS)
    if not read.header:
        return _without_header(dialects, lines[start:], headers), None, start
    found = _best_line(dialects, lines, start, headers)
    required = sum(not column.optional for column in headers.wanted.values())
    if len(dialects) > 1 and found.score < max(required, 2) <= len(headers.wanted):
        spaced = _best_line([replace(dialects[0], delimiter=" ")], lines, start, headers)
        if spaced.score >= max(required, 2) and not any(set(cell) & set(",;\t|") for cell in spaced.header[1]):
            found = spaced
    dialect, (number, cells), data_start, _ = found
    top, data = lines[number - 1 : data_start], lines[data_start:]
    if isinstance(dialect, FixedWidth):
        if len(cells) > len(dialect.widths):
            raise BadFile(f"the header {dialect.why_uneven(top[0])}.", number, "dialect", [Fix("read.widths")])
        return dialect.fitted_to(data, read), found.header, data_start
    if len(dialects) > 1 and found.score > 1 and (longer := delimiter_with_mark(dialect, cells, data, headers)):
        raise _either(longer, dialect.delimiter, number)
    dialect = with_spacing(dialect, top[0], data, sum(bool(cell.strip()) for cell in cells))
    if dialect.aligned and not read.delimiter and (widths := widths_if_fixed(dialect, top[0], data)):
        raise BadFile(
            "its columns line up, and some cells are blank or have spaces.",
            number,
            "dialect",
            [Fix("read.widths", widths, "if those are their widths")],
        )
    dialect = with_quote(dialect, top, data, filled_width(dialect.first_row(top)[0]))
    cells, taken = dialect.first_row(lines[number - 1 : number + 19])
    return dialect, (number, cells), number - 1 + taken


def _either(likelier: str, other: str, line: int) -> BadFile:
    fixes = [Fix("read.delimiter", likelier), Fix("read.delimiter", other)]
    return BadFile(f"the delimiter could be {likelier!r} or {other!r}.", line, "dialect", fixes)


def _best_line(dialects: list[Dialect], lines: Sequence[str], start: int, headers: Headers) -> _Candidate:
    """The line that names the most declared columns, and the dialect in which it does."""
    best: _Candidate | None = None
    for at in range(start, min(len(lines), limits.LINES_ABOVE_HEADER + 1)):
        if not lines[at].strip():
            continue
        found = _best_split(dialects, lines, at, headers)
        # If no line names a declared column, the widest is the one that the error shows as the header.
        if (
            best is None
            or found.score > best.score
            or (not best.score and filled_width(found.header[1]) > filled_width(best.header[1]))
        ):
            best = found
        if best.score == len(headers.wanted):
            break
    if best is None or not filled_width(best.header[1]):
        raise BadFile(f"it is empty: there is not even a header. {ASK_SUPPLIER}, or retract this one.", code="empty")
    return best


def _best_split(dialects: list[Dialect], lines: Sequence[str], at: int, headers: Headers) -> _Candidate:
    def split(dialect: Dialect) -> _Candidate:
        cells, taken = dialect.first_row(lines[at : at + 20])
        return _Candidate(dialect, (at + 1, cells), at + taken, headers.score(cells))

    present = [dialect for dialect in dialects if dialect is dialects[0] or dialect.delimiter in lines[at]]
    best = max(map(split, present), key=lambda found: (found.score, filled_width(found.header[1])))
    for long in map(split, long_dialects(dialects[0], lines[at : at + 20]) if len(dialects) > 1 else ()):
        if long.score > best.score or (
            long.score == best.score > 0 and is_long_delimiter(long.dialect, best.dialect, lines[at], lines[at + 1 :])
        ):
            best = long
            break
    if best.dialect.quote == '"' and lines[at].count("'") > 1:  # A header in apostrophes may hold the delimiter.
        single = split(replace(best.dialect, quote="'"))
        if single.score > best.score or (single.score == best.score and len(single.header[1]) < len(best.header[1])):
            return single if single.data_start == at + 1 else best
    return best


def _without_header(dialects: list[Dialect], lines: Sequence[str], headers: Headers) -> Dialect:
    """With no header, the dialect is the one that gives most rows the declared number of cells."""
    read, width = headers.contract.read, len(headers.wanted)
    least = max((place for place, column in enumerate(headers.wanted.values(), 1) if not column.optional), default=1)
    if isinstance(fixed := dialects[0], FixedWidth):
        if not least <= len(fixed.widths) <= width:
            raise BadFile(
                f"read.widths has {counted(len(fixed.widths), 'width')} for {counted(width, 'column')}. "
                "With no header, give one for each.",
                code="dialect",
            )
        return fixed.fitted_to(lines, read)
    filled = [line for line in lines if line.strip()]
    detecting = len(dialects) > 1 and width > 1
    longs = long_dialects(dialects[0], filled) if detecting else []
    # Of dialects that fit equally well, the first is taken. `~|` is a delimiter, but `,~` is a comma and then text.
    unusual = [dialect for dialect in longs if not set(dialect.delimiter) & set(",;\t")]
    usual = [dialect for dialect in longs if dialect not in unusual and len(set(dialect.delimiter)) > 1]
    choices = [*unusual, *dialects, *usual] if detecting else dialects[:1]
    choices = [with_quote(with_spacing(dialect, "", lines, width), [], lines, width) for dialect in choices]
    if not detecting:
        return choices[0]
    fits = {dialect: fitting_rows(dialect, lines, width) for dialect in choices}
    best, *others = sorted(choices, key=fits.__getitem__, reverse=True)
    tied = [dialect for dialect in others if fits[dialect] == fits[best] and dialect not in usual]
    rival = next((dialect for dialect in tied if dialect.delimiter not in best.delimiter), None)
    if rival and fits[best]:
        likelier, other = sorted((best.delimiter, rival.delimiter), key=lambda delimiter: delimiter == ",")
        raise _either(likelier, other, 1)
    best = best if fits[best] else dialects[0]
    records = [cells for _, cells in islice(best.rows(lines, 1), 100) if filled_width(cells)]
    unsplit = [cells[0] for cells in records if len(cells) == 1]
    texts = [line.rstrip("\r\n") for line in filled[:100]]
    lined_up = not fits[best] and len(set(map(len, texts))) == 1 and any("  " in text for text in texts)
    mostly_unsplit = len(unsplit) * 2 > len(records)
    cannot_load = least > 1 and read.short_rows != "pad"
    may_be_remarks = (read.footer or read.skip) and (fits[best] or len(unsplit) < 2)
    looks_fixed = lined_up and (mostly_unsplit or (cannot_load and len(texts) > 1))
    if (looks_fixed or (mostly_unsplit and cannot_load)) and not may_be_remarks:
        raise BadFile(f"no known delimiter splits its lines into {width} cells.", 1, "dialect", NO_DELIMITER)
    return best
