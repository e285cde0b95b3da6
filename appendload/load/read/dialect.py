"""Finds the delimiter and the header line of delimited text, by looking for the declared columns."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from appendload.load.faults import ASK, BadFile
from appendload.load.read import limits
from appendload.load.read.grid import Row, filled_width
from appendload.load.read.header import Headers

DELIMITERS = ",;\t|^~:\x1f\x01"
csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES))


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str

    def rows(self, lines: Iterable[str], first_line: int) -> Iterator[Row]:
        """Forgiving: the caller checks the quotes first, where it matters."""
        reader = self._reader(lines)
        line = first_line
        try:
            for cells in reader:
                yield line, cells
                line = first_line + reader.line_num
        except csv.Error:
            raise too_long(line) from None

    def first_row(self, lines: Sequence[str]) -> tuple[list[str], int]:
        """The first record's cells, and how many lines it takes."""
        reader = self._reader(lines)
        try:
            return next(reader, []), reader.line_num
        except csv.Error:
            return [], 1

    def _reader(self, lines: Iterable[str]) -> Any:
        quoting: Any = csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE
        return csv.reader(
            lines, delimiter=self.delimiter, quotechar=self.quote or None, quoting=quoting, skipinitialspace=True
        )


def too_long(line: int) -> BadFile:
    return BadFile(
        f"a record is longer than {limits.RECORD_BYTES >> 20} MB, which is the limit. "
        f"A quote may be unclosed, or the line ends may be missing. {ASK}.",
        line,
    )


def find_header(lines: Sequence[str], headers: Headers) -> tuple[Dialect, Row | None, int]:
    """The dialect, the header, and how many of the lines come before the data."""
    read = headers.contract.read
    told = re.fullmatch(r'"?sep=([\x01-\x7f])"?[,;\t]*', lines[0].rstrip("\r\n"), re.I)
    start = 1 if told else 0
    known = told[1] if told else read.delimiter or ("\t" if read.format == "tsv" else None)
    dialects = [Dialect(delimiter, read.quote) for delimiter in known or DELIMITERS if delimiter != read.quote]
    if not dialects:
        raise BadFile("the delimiter and the quote are the same character. Set read.delimiter or read.quote.", 1)
    if not read.header:
        return _by_width(dialects, lines[start:], len(headers.wanted)), None, start

    best: tuple[tuple[int, int], Dialect, Row | None, int] = ((0, 0), dialects[0], None, start)
    for at in range(start, min(len(lines), limits.LINES_ABOVE_HEADER + 1)):
        if not lines[at].strip():
            continue
        for dialect in dialects:
            if dialect is dialects[0] or dialect.delimiter in lines[at]:
                cells, taken = dialect.first_row(lines[at : at + 20])
                # With no declared column in sight, the widest line is shown as the header that was found.
                rank = (headers.score(cells), filled_width(cells))
                if rank[0] > best[0][0] or (rank > best[0] and (not rank[0] or at + 1 == (best[2] or (0,))[0])):
                    best = (rank, dialect, (at + 1, cells), at + taken)
        if best[0][0] == len(headers.wanted):
            break
    if best[2] is None:
        raise BadFile(f"it is empty: there is not even a header. {ASK}, or retract this one.")
    return best[1:]


def _by_width(dialects: list[Dialect], lines: Sequence[str], width: int) -> Dialect:
    """With no header, the delimiter is the one that gives most rows the declared number of cells."""

    def fit(dialect: Dialect) -> int:
        return sum(filled_width(cells) <= width <= len(cells) for _, cells in islice(dialect.rows(lines, 1), 100))

    ranked = sorted(dialects, key=fit, reverse=True)
    if width > 1 and len(ranked) > 1 and fit(ranked[0]) == fit(ranked[1]) > 0:
        raise BadFile(f"the delimiter could be {ranked[0].delimiter!r} or {ranked[1].delimiter!r}. Set read.delimiter.")
    return ranked[0] if width > 1 else dialects[0]
