"""Rows as exact JSON, and as CSV that is safe to open in a spreadsheet."""

import csv
import json
import math
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any, TextIO

from appendload.errors import UsageError
from appendload.text import printable

Rows = Iterable[Iterable[Any]]
_FORMULA = re.compile(r"(?![+-]?[0-9]*[.,]?[0-9]*\Z)[=+\-@\t\r]")


def plain(value: Any) -> Any:
    """A value that JSON can hold exactly: decimals as strings, dates in ISO form."""
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, dict):
        return {str(key): plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    if isinstance(value, date | time):
        return value.isoformat()
    return format(value, "f") if isinstance(value, Decimal) else value.hex() if isinstance(value, bytes) else str(value)


def as_json(value: Any, indent: int | None = None) -> str:
    text = json.dumps(plain(value), indent=indent, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]", lambda found: f"\\u{ord(found[0]):04x}", text)


def distinct(names: Iterable[str]) -> list[str]:
    """A JSON object would keep only one of two columns with the same name."""
    found: dict[str, None] = {}
    for name in names:
        while name in found:
            name += "_1"
        found[name] = None
    return list(found)


def write_json(out: TextIO, columns: list[str], rows: Rows) -> None:
    names, opening = distinct(columns), "["
    for row in rows:
        out.write(f"{opening}\n{as_json(dict(zip(names, row, strict=True)))}")
        opening = ","
    out.write("[]\n" if opening == "[" else "\n]\n")


class _UnixLines:
    def __init__(self, out: TextIO) -> None:
        self._out = out

    def write(self, line: str) -> None:
        self._out.write(line[:-2] + "\n")


def write_csv(out: TextIO, columns: list[str] | None, rows: Rows, raw: bool = False) -> int:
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

    # Only with its default line end does the csv module quote both kinds of line break.
    writer = csv.writer(_UnixLines(out))
    if columns is not None:
        writer.writerow(map(cell, columns))
    writer.writerows(map(cell, row) for row in rows)
    return guarded


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if all goes well."""
    if not path.absolute().parent.is_dir() or path.is_dir():
        raise UsageError(f"{path} cannot be written: name a file in a folder that exists.")
    draft = path.with_name(f"draft-{uuid.uuid4().hex}{path.suffix}")
    try:
        try:
            draft.touch()
            draft.unlink()
        except OSError as error:
            raise UsageError(f"{path} cannot be written: {error.strerror}.") from None
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
