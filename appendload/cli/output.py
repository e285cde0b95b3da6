"""Printing. Results go to standard output; progress and warnings to standard error."""

import sys
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from appendload.results import Expiry, Materialized, Published
from appendload.tabular import as_json, plain
from appendload.text import naming_config, printable, printable_lines

Result = TypeVar("Result", Expiry, Materialized, Published)


class Advice:
    """The commands that a message advises need the `--config` that the user gave."""

    config: ClassVar[Path | None] = None

    @classmethod
    def completed(cls, message: str) -> str:
        return naming_config(cls.config, message) if cls.config and not message.startswith("{") else message


def say(message: str) -> None:
    print(printable_lines(Advice.completed(message)), file=sys.stderr, flush=True)


def show(message: str = "") -> None:
    print(printable_lines(Advice.completed(message)))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in text)


def show_table(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Nothing is cut or wrapped, so a value can be copied whole."""
    cells = [[printable("NULL" if value is None else str(plain(value))) for value in row] for row in (columns, *rows)]
    widths = [max(_width(row[place]) for row in cells) for place in range(len(columns))]
    numeric = [any(type(row[place]) in (int, float, Decimal) for row in rows) for place in range(len(columns))]
    for row in (cells[0], ["-" * width for width in widths], *cells[1:]):
        gaps = (" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
        print("  ".join(g + c if right else c + g for c, g, right in zip(row, gaps, numeric, strict=True)).rstrip())


def show_lines(results: list[Result], line: Callable[[Result], str]) -> None:
    for result in results:
        if result["error"]:
            say(f"Error: {result['name']}: {result['error']}")
        else:
            show(f"{result['name']}: {line(result)}")


def show_each(results: list[Result], json: bool, line: Callable[[Result], str], nothing: str) -> None:
    """Print results that can fail one by one, and exit as the worst did."""
    if json:
        print(as_json(results, indent=2))
    elif not results:
        show(nothing)
    show_lines([result for result in results if result["error"] or not json], line)
    sys.exit(max((result["exit_code"] for result in results), default=0))


@contextmanager
def warnings_said() -> Iterator[None]:
    """Prints the Python warnings of the API as ours."""
    with warnings.catch_warnings(record=True) as problems:
        warnings.simplefilter("always", UserWarning)
        yield
    for problem in problems:
        say(f"Warning: {problem.message}")


def show_next_command(command: str) -> None:
    """A run with `--mended` is of use only after the file or the config has changed."""
    show(f"  {'Once it is mended' if ' --mended ' in command else 'Next'}: {printable(command)}")
