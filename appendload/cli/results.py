"""Prints the result of a query."""

import csv
import re
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TextIO

from appendload.cli.output import as_json, plain, say, show_table
from appendload.text import counted, printable

if TYPE_CHECKING:
    import duckdb

_TABLE_ROWS = 1000
_FORMULA = re.compile(r"(?![+-]?[0-9]*[.,]?[0-9]*\Z)[=+\-@\t\r]")


def _rows(result: "duckdb.DuckDBPyConnection") -> Iterator[tuple[Any, ...]]:
    while batch := result.fetchmany(10_000):
        yield from batch


def _distinct(names: Iterable[str]) -> list[str]:
    """A JSON object would keep only one of two columns with the same name."""
    found: dict[str, None] = {}
    for name in names:
        while name in found:
            name += "_1"
        found[name] = None
    return list(found)


def write_csv(out: TextIO, columns: list[str], rows: Iterable[Iterable[Any]], raw: bool = False) -> int:
    """Returns how many cells got a leading apostrophe, so that a spreadsheet does not run them."""
    guarded, terminal = 0, out.isatty()

    def cell(value: Any) -> Any:
        nonlocal guarded
        if not isinstance(value, str):
            return as_json(value) if isinstance(value, bool | list | dict) else plain(value)
        if not raw and _FORMULA.match(value):
            guarded += 1
            value = "'" + value
        return printable(value) if terminal else value

    # With its default line end, the csv module quotes a cell that holds either kind of line break.
    writer = csv.writer(_UnixLines(out))
    writer.writerow(map(cell, columns))
    writer.writerows(map(cell, row) for row in rows)
    return guarded


class _UnixLines:
    def __init__(self, out: TextIO) -> None:
        self._out = out

    def write(self, line: str) -> None:
        self._out.write(line[:-2] + "\n")


def write_result(result: "duckdb.DuckDBPyConnection", form: str, out: TextIO = sys.stdout, raw: bool = False) -> None:
    columns = [column[0] for column in result.description or ()]
    if form == "json":
        names, opening = _distinct(columns), "["
        for row in _rows(result):
            out.write(f"{opening}\n{as_json(dict(zip(names, row, strict=True)))}")
            opening = ","
        out.write("[]\n" if opening == "[" else "\n]\n")
    elif form == "csv":
        if guarded := write_csv(out, columns, _rows(result), raw):
            say(f"Warning: {counted(guarded, 'cell')} got a leading ' to stay text in a spreadsheet. --raw omits it.")
    else:
        rows = result.fetchmany(_TABLE_ROWS + 1)
        show_table(columns, rows[:_TABLE_ROWS])
        if len(rows) > _TABLE_ROWS:
            print(f"... These are the first {_TABLE_ROWS:,} rows. --format csv gives them all.")
