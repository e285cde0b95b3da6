"""Tells from a file's first lines whether it has a long delimiter, apostrophes for quotes, or aligned columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, pairwise, takewhile
from string import punctuation

from appendload.config.column import NUMBER_KINDS
from appendload.formats.header import Headers
from appendload.formats.rows.grid_rows import filled_width
from appendload.formats.text.dialect import Dialect

DELIMITERS = ",;\t|^~:\x1f\x01"
_RUN = re.compile(r"[,;\t|^~:\x1f\x01*#@!$&<>=]{2,}")
_BLANK_CELLS = re.compile(r",+|;+|\t+")
_VALUE = re.compile(
    r"[^\w]{0,3}[0-9][\W0-9]*(?:[eT][\W0-9]+Z?|[AP]M)?|(?:[0-9]{1,2}\W)?[a-z]{3}\W{1,2}[0-9]{1,2}\W{1,2}[0-9]{4}.*"
    r"|[0-9]{1,2}\W[a-z]{3,9}\W[0-9]{2}.*|true|false|#?n/?a|null|nan|\\N|-+|\.+",
    re.I,
)


def is_value(cell: str) -> bool:
    """Whether the cell looks like a number, a time, a truth value or a null, rather than like a name."""
    return len(cell) < 60 and bool(_VALUE.fullmatch(cell.strip()))


def fitting_rows(dialect: Dialect, lines: Sequence[str], width: int) -> int:
    """How many of the first records have `width` cells, not counting trailing delimiters."""
    return sum(0 < filled_width(cells) <= width <= len(cells) for _, cells in islice(dialect.rows(lines, 1), 100))


def long_delimiters(lines: Sequence[str]) -> list[str]:
    """Runs of marks in the first of the lines that could be a delimiter of several characters, the likeliest first."""
    first = lines[0][:10_000] if lines else ""
    if not _RUN.search(first):
        return []
    runs = Counter(run for line in lines[:20] for run in _RUN.findall(line[:10_000]) if len(run) <= 8)
    found = [run for run in runs if run in first and _could_delimit(run, first.count(run))]
    return sorted(found, key=lambda run: (-first.count(run), -runs[run], -len(run)))[:3]


def _could_delimit(run: str, count: int) -> bool:
    """A comma before `#tag` or `$5`, or two commas around a blank cell, make a run too."""
    if _BLANK_CELLS.fullmatch(run):
        return len(run) == 2
    if not run.strip(DELIMITERS) or run == run[::-1].translate({ord("<"): ">", ord(">"): "<"}):
        return run[0] not in ",;\t" or run[0] != run[-1]
    return count > 1 and bool(set(run) & set("|^~"))


def is_long_delimiter(long: Dialect, short: Dialect, header: str, data: Sequence[str]) -> bool:
    """Whether the data bears out a long delimiter that splits the header as well as the one-character `short` does."""
    width, short_width = (filled_width(dialect.first_row([header])[0]) for dialect in (long, short))
    fit, short_fit = fitting_rows(long, data, width), fitting_rows(short, data, short_width)
    if short_width < 2:
        return width > 1 and (fit > 0 or not any(map(str.strip, data)))
    if _BLANK_CELLS.fullmatch(long.delimiter):
        return fit > short_fit
    # One damaged row must not put half of the delimiter in every cell.
    return width > 1 and (fit >= short_fit or (width > 2 and len(set(long.delimiter)) > 1 and fit * 2 >= short_fit))


def _belongs_to_column(mark: str, header: str, headers: Headers) -> bool:
    """Whether the column is declared with the mark in its name or an alias, or the mark is a number's currency."""
    columns = {name: headers.wanted[name] for name in headers.columns_for(header)}
    return not columns or any(
        mark in "".join([name, *column.aliases]) or (mark == "$" and column.kind in NUMBER_KINDS)
        for name, column in columns.items()
    )


def delimiter_with_mark(dialect: Dialect, header: Sequence[str], data: Sequence[str], headers: Headers) -> str | None:
    """The delimiter with a mark that is next to it everywhere, in the header too, and so may be a part of it."""
    names = header[: filled_width(header)]
    if len(names) < 2 or not names[0] or not names[1]:
        return None
    # Headers and values often start with these, so they count only if the declared column lacks them.
    common = "$#@" if len(names) == 2 else "$"
    for name, mark, joined in (
        (names[1], names[1][0], dialect.delimiter + names[1][0]),
        (names[0], names[0][-1], names[0][-1] + dialect.delimiter),
    ):
        ordinary = "%_()[]'\"." + (common if _belongs_to_column(mark, name, headers) else "")
        if (mark in punctuation or mark in "¦§¬‡†•·×") and mark not in ordinary:
            lines = [dialect.delimiter.join(names), *(line for line in data[:100] if dialect.delimiter in line)]
            if len(lines) > 1 and all(line.count(joined) == line.count(dialect.delimiter) for line in lines):
                return joined
    return None


def with_spacing(dialect: Dialect, header: str, data: Sequence[str], width: int) -> Dialect:
    """Where a space is the delimiter, settles whether two of them are a blank cell or only line the columns up."""
    if dialect.delimiter != " ":
        return dialect
    single, aligned = replace(dialect, aligned=False), replace(dialect, aligned=True)
    if "" in single.first_row([header.strip()])[0]:
        return aligned
    return aligned if fitting_rows(aligned, data, width) > fitting_rows(single, data, width) else single


def widths_if_fixed(dialect: Dialect, header: str, data: Sequence[str]) -> list[int]:
    """The widths of columns that line up under the header, if splitting at spaces would give other cells."""
    texts = [text.rstrip() for text in (header, *takewhile(str.strip, data[:100]))]
    if any(len(text) > 10_000 or (dialect.quote and dialect.quote in text) for text in texts):
        return []
    used = {at for text in texts for at, character in enumerate(text) if character != " "}
    starts = [at for at in sorted(used) if at - 1 not in used]
    starts = [start for start, end in pairwise([*starts, None]) if start is not None and header[start:end].strip()]
    if len(starts) < 2 or len(starts) != len(header.split()):
        return []
    spans = list(pairwise([0, *starts[1:], max(used) + 1]))
    if all([text[start:end].strip() for start, end in spans if start < len(text)] == text.split() for text in texts):
        return []
    return [end - start for start, end in spans]


def with_quote(dialect: Dialect, header: Sequence[str], data: Sequence[str], width: int) -> Dialect:
    """The dialect with `'` for its quote, if the first lines show that. `header` has the header's lines, if any.

    They show it if no cell is in double quotes, and apostrophes enclose a header, a cell that could not be written
    without them, or all the text.
    """
    if not _may_be_single_quoted(dialect, [*header, *data]):
        return dialect
    single, bare = replace(dialect, quote="'"), replace(dialect, quote="")
    if any(map(_in_apostrophes, bare.first_row(header)[0])) or (header and header[0].count("'") > 1 < len(header)):
        return single
    rows = [cells[:width] for _, cells in bare.rows(data, 1) if len(cells) >= width]
    if _all_text_in_apostrophes(rows):
        return single
    edge, cell = re.escape(dialect.delimiter_byte), rb"'(?:[^']|'')*+'"
    text = dialect.masked("".join([*header, *data]).encode())
    enclosed = re.compile(rb"(?<![^%s\r\n]) *+%s *?(?![^%s\r\n])" % (edge, cell, edge))
    # The last line of the sample may open a cell that a later line closes.
    rest = enclosed.sub(b"_", text)
    stray = re.search(rb"(?<![^%s\r\n]) *+'" % edge, rest)
    if stray and (len(data) < 100 or rest.count(b"\n", stray.start()) > 5):
        return dialect
    if fitting_rows(single, data, width) < fitting_rows(dialect, data, width):  # Stray apostrophes would join rows.
        return dialect
    misfits = [
        sum(
            filled_width(cells) > 0 and not filled_width(cells) <= width <= len(cells)
            for _, cells in choice.rows(data, 1)
        )
        for choice in (single, dialect)
    ]
    if misfits[0] != misfits[1]:
        return single if misfits[0] < misfits[1] else dialect
    doubled = any(_in_apostrophes(cell) and "''" in cell.strip()[1:-1] for cells in rows for cell in cells)
    return single if doubled and b"'" not in rest else dialect


def _all_text_in_apostrophes(rows: Sequence[Sequence[str]]) -> bool:
    """Whether two cells or more start and end in one, and the others are numbers or times in columns of their own."""
    cells = [(place, cell.strip()) for row in rows for place, cell in enumerate(row) if cell.strip()]
    enclosed = [place for place, cell in cells if len(cell) > 1 and cell[0] == cell[-1] == "'"]
    others, places = (
        [(place, cell) for place, cell in cells if not (len(cell) > 1 and cell[0] == cell[-1] == "'")],
        set(enclosed),
    )
    return len(enclosed) > 1 and all(
        is_value(cell) and not (place in places and re.search("[0-9]", cell)) for place, cell in others
    )


def column_in_apostrophes(dialect: Dialect, data: Sequence[str]) -> str | None:
    """The first value of a column that is all in apostrophes, in a file that is not read with them as quotes."""
    if not _may_be_single_quoted(dialect, data):
        return None
    rows = [cells for _, cells in dialect.rows(data, 1) if len(cells) > 1]
    for place in range(max(map(len, rows), default=0)):
        cells = [row[place] for row in rows if place < len(row) and row[place].strip()]
        if len(cells) > 1 and all(map(_in_apostrophes, cells)):
            return cells[0]
    return None


def _may_be_single_quoted(dialect: Dialect, lines: Sequence[str]) -> bool:
    text = "".join(lines)
    if dialect.quote != '"' or "'" not in text or "'" in dialect.delimiter or dialect.escape == "'":
        return False
    if not text.startswith("'") and not any(before + "'" in text for before in (dialect.delimiter, *"\r\n ")):
        return False
    start = rf"(?:^|\r|{re.escape(dialect.delimiter)}) *+"
    if not re.search(start + "'", text, re.M):
        return False
    return not re.search(start + '"', re.sub(start + r"'(?:[^']|'')*+'", "_", text, flags=re.M), re.M)


def _in_apostrophes(cell: str) -> bool:
    text = cell.strip()
    return len(text) > 1 and text[0] == text[-1] == "'" and "'" not in text[1:-1].replace("''", "")
