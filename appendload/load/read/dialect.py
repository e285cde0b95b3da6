"""Finds the delimiter and the header line of delimited text, by looking for the declared columns."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from appendload.load.faults import ASK_SUPPLIER, BadFile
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
        """Yields each record with its line number. It accepts misplaced quotes, so check those first."""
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
        f"A quote may be unclosed, or the line ends may be missing. {ASK_SUPPLIER}.",
        line,
    )


def find_header(lines: Sequence[str], headers: Headers) -> tuple[Dialect, Row | None, int]:
    """The dialect, the header, and how many of the lines come before the data."""
    read = headers.contract.read
    sep_line = re.fullmatch(r'"?sep=([\x01-\x7f])"?[,;\t]*', lines[0].rstrip("\r\n"), re.I)
    start = 1 if sep_line else 0
    if sep_line:
        delimiters = sep_line[1]
    elif read.delimiter:
        delimiters = read.delimiter
    else:
        delimiters = "\t" if read.format == "tsv" else DELIMITERS
    dialects = [Dialect(delimiter, read.quote) for delimiter in delimiters if delimiter != read.quote]
    if not dialects:
        raise BadFile("the delimiter and the quote are the same character. Set read.delimiter or read.quote.", 1)
    if not read.header:
        return _by_width(dialects, lines[start:], len(headers.wanted)), None, start

    best_score, best_width = 0, 0
    best_dialect, data_start = dialects[0], start
    header: Row | None = None
    for at in range(start, min(len(lines), limits.LINES_ABOVE_HEADER + 1)):
        if not lines[at].strip():
            continue
        for dialect in dialects:
            if dialect is dialects[0] or dialect.delimiter in lines[at]:
                cells, taken = dialect.first_row(lines[at : at + 20])
                score, width = headers.score(cells), filled_width(cells)
                # Width breaks a tie between two ways to split one line. If no line names a declared column,
                # it also picks the line that the error shows as the header.
                width_decides = score == 0 or (header is not None and header[0] == at + 1)
                if score > best_score or (score == best_score and width_decides and width > best_width):
                    best_score, best_width = score, width
                    best_dialect, header, data_start = dialect, (at + 1, cells), at + taken
        if best_score == len(headers.wanted):
            break
    if header is None:
        raise BadFile(f"it is empty: there is not even a header. {ASK_SUPPLIER}, or retract this one.")
    return best_dialect, header, data_start


def _by_width(dialects: list[Dialect], lines: Sequence[str], width: int) -> Dialect:
    """With no header, the delimiter is the one that gives most rows the declared number of cells."""

    def fit(dialect: Dialect) -> int:
        return sum(filled_width(cells) <= width <= len(cells) for _, cells in islice(dialect.rows(lines, 1), 100))

    ranked = sorted(dialects, key=fit, reverse=True)
    if width > 1 and len(ranked) > 1 and fit(ranked[0]) == fit(ranked[1]) > 0:
        raise BadFile(f"the delimiter could be {ranked[0].delimiter!r} or {ranked[1].delimiter!r}. Set read.delimiter.")
    return ranked[0] if width > 1 else dialects[0]
