"""Reads requests for erasure, and refuses those that cannot be meant. No message repeats a value."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from appendload.config import Feed
from appendload.errors import UsageError
from appendload.load.values.column import ColumnReader
from appendload.redact.matcher import joined_texts, words_of
from appendload.text import shown, suggestion

_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.[^@\s]+")


@dataclass(frozen=True)
class ErasureRequest:
    columns: tuple[str, ...]
    text: str
    """Its values, as they are hashed."""
    phrases: tuple[str, ...]
    """Those of them that are distinctive."""
    supplier: str | None


def _is_distinctive(text: str, kind: str, is_alone: bool) -> bool:
    """Whether it would hardly stand in anyone else's record. One value of several may well, such as a town."""
    if _EMAIL.fullmatch(text):
        return True
    if not is_alone or kind not in ("string", "int"):
        return False
    words = words_of(text)
    return len(" ".join(words)) >= 7 and (len(words) > 1 or any(letter.isdigit() for letter in text))


def parse(feed: Feed, given: Iterable[Mapping[str, object]]) -> list[ErasureRequest]:
    readers = {column: ColumnReader(column, feed.contract, lambda *_: None) for column in feed.columns}
    listed, requests = list(given), []
    for number, values in enumerate(listed, 1):
        try:
            requests.append(_parse_one(feed, readers, dict(values)))
        except UsageError as error:
            which = f"Request {number}: " if len(listed) > 1 else ""
            raise UsageError(f"{which}{error} Nothing was changed.") from None
    if not requests:
        raise UsageError("There is no request. Give COLUMN=VALUE, or --from FILE.")
    return requests


def _parse_one(feed: Feed, readers: dict[str, ColumnReader], values: dict[str, object]) -> ErasureRequest:
    supplier = str(values.pop("_supplier")) if feed.has_suppliers and "_supplier" in values else None
    if not values:
        raise UsageError("Give a value of at least one declared column.")
    typed, phrases = {}, []
    for column in sorted(values):
        if column not in readers:
            raise UsageError(f"There is no column {shown(column)}. {suggestion(column, feed.columns)}")
        text = "" if values[column] is None else str(values[column]).strip()
        typed[column], faults = readers[column].convert(pa.array([text or None], pa.string()), pa.array([1]), True)
        if faults:
            raise UsageError(f"The value of {column} {faults[0].reason}.")
        if typed[column].null_count:
            raise UsageError(f"The value of {column} is empty, or stands for null, and so picks out nobody.")
        if _is_distinctive(text, feed.columns[column].kind, len(values) == 1):
            phrases.append(" ".join(words_of(text)))
    [joined] = joined_texts(pa.table(typed), list(typed)).to_pylist()
    return ErasureRequest(tuple(typed), joined, tuple(phrases), supplier and feed.name_today(supplier))


def from_pairs(pairs: list[str]) -> list[dict[str, object]]:
    """One request; or one for each value, if they are all of one column."""
    if not all("=" in pair for pair in pairs):
        raise UsageError("Write each value as COLUMN=VALUE, in quotes if it has spaces.")
    split: list[tuple[str, object]] = [pair.partition("=")[::2] for pair in pairs]
    columns = {column for column, _ in split}
    if len(columns) == 1:
        return [{column: value} for column, value in split]
    if len(columns) < len(split):
        raise UsageError("A column is given twice. For several requests, use --from FILE.")
    return [dict(split)] if split else []


def from_file(path: Path) -> list[dict[str, object]]:
    """A CSV whose header names the columns, or lines of COLUMN=VALUE."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        if lines and "=" in lines[0]:
            return [request for line in lines for request in from_pairs(re.split(r"\s+(?=\w+=)", line))]
        header, *rows = [row for row in csv.reader(io.StringIO(text), strict=True) if row] or [[]]
    except (OSError, UnicodeError, csv.Error) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 CSV"
        raise UsageError(f"{path} cannot be read: {reason}.") from None
    header = [column.strip() for column in header]
    if len(set(header)) < len(header):
        raise UsageError(f"{path} has a column twice.")
    if wrong := next((number for number, row in enumerate(rows, 1) if len(row) != len(header)), None):
        raise UsageError(f"{path}: request {wrong} does not have one value for each column of the header.")
    return [dict(zip(header, row, strict=True)) for row in rows]
