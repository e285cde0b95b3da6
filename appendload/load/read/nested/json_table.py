"""Reads JSON records as a table. A nested field's header is its dotted path."""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from appendload.config import Reading
from appendload.load.faults import Fault, Notes
from appendload.load.read import limits
from appendload.load.read.cells import Cells, trimmed
from appendload.load.read.file_format import Format
from appendload.load.read.header import Headers
from appendload.load.read.nested.json_records import NotJson, looks_like_json, records
from appendload.load.read.nested.json_stream import Number, ObjectWithRepeatedName, TimeText
from appendload.load.read.nested.parents import Records, with_parents

_SURROGATE = re.compile("[\ud800-\udfff]")
_WHOLE_RECORDS = 10_000  # How many are held at a time, with the fields that are not declared.
_NATIVE = frozenset((Number, TimeText))


class _BadRecord(Exception):
    pass


def _as_json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_as_json(name)}:{_as_json(inner)}" for name, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_as_json, value)) + "]"
    return value if isinstance(value, Number) else json.dumps(value, ensure_ascii=False, default=bytes.hex)


def _fields(record: dict[str, Any], headers: Headers | None, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields the dotted path and value of each field. An object that is itself a declared column is yielded too."""
    if isinstance(record, ObjectWithRepeatedName):
        raise _BadRecord("has the same field twice")
    for name, value in record.items():
        if not isinstance(value, dict) or not value:
            yield prefix + name, value
            continue
        if headers and headers.columns_for(prefix + name):
            yield prefix + name, value
        yield from _fields(value, headers, f"{prefix}{name}.")


def field_paths(record: Any) -> list[str]:
    try:
        return [path for path, _ in _fields(record, None)] if isinstance(record, dict) else []
    except _BadRecord:
        return list(record)


def record_headers(found: Records) -> list[str]:
    """The fields that the first records have."""
    return list(dict.fromkeys(header for _, record in islice(found, 1000) for header in field_paths(record)))


def json_headers(path: Path, read: Reading) -> list[str]:
    carry = partial(with_parents, paths=field_paths, headers=None, notes=Notes())
    return record_headers(records(path, read, lambda record: len(field_paths(record)), carry, Notes()))


class _FieldMatcher:
    """Matches each record's fields to the declared columns, and remembers which fields the file has."""

    def __init__(self, headers: Headers) -> None:
        self.headers = headers
        self.spellings: dict[str, str] = {}
        self.seen: dict[str, None] = {}
        self.used: set[str] = set()
        self._places: dict[tuple[str, ...], dict[str, int]] = {}

    def row(self, line: int, record: Any) -> dict[str, Any]:
        if not isinstance(record, dict):
            raise _BadRecord(f"is not JSON: {record.fault}" if isinstance(record, NotJson) else "is not an object")
        fields = list(_fields(record, self.headers))
        paths = tuple(path for path, _ in fields)
        if (places := self._places.get(paths)) is None:
            places = self.headers.places(paths, line)
            self.spellings |= {name: paths[place] for name, place in places.items()}
            self.used.update(paths[place] for place in places.values())
            if len(self.seen) <= limits.COLUMNS:
                self.seen.update(dict.fromkeys(paths))
            if len(self._places) < 1000:
                self._places[paths] = places
        return {name: fields[place][1] for name, place in places.items()}

    def finish(self, notes: Notes) -> None:
        """A record may leave a field out, but a column that no record has is missing."""
        for name, column in self.headers.wanted.items():
            for spelling in (name, *column.aliases):
                parent = spelling.rpartition(".")[0]
                if parent and parent in self.seen:  # The parent object was null, so its fields could not be seen.
                    self.spellings.setdefault(name, spelling)
                    self.used.add(parent)
        parents = {path[:dot] for path in self.used for dot in range(len(path)) if path[dot] == "."}
        inside = tuple(f"{path}." for path in self.used)
        extra = [path for path in self.seen if path not in self.used | parents and not path.startswith(inside)]
        self.headers.check(list(self.spellings), list(self.seen), extra, notes)
        self.headers.record(self.spellings, extra, notes)


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        text = value
    elif isinstance(value, bytes):
        raise _BadRecord("has bytes that are not text")
    else:
        text = _as_json(value)
    if text and not text.isascii() and _SURROGATE.search(text):
        raise _BadRecord("has half of a surrogate pair, which is no character")
    return text


def read_json(path: Path, headers: Headers, notes: Notes) -> Iterator[Cells]:
    carry = partial(with_parents, paths=field_paths, headers=headers, notes=notes)
    found = records(path, headers.contract.read, lambda record: headers.score(field_paths(record)), carry, notes)
    return record_cells(found, headers, notes)


def record_cells(source: Records, headers: Headers, notes: Notes) -> Iterator[Cells]:
    """Yields the declared columns of records that are JSON values, whichever format they came from."""
    matcher, names = _FieldMatcher(headers), list(headers.wanted)
    rows: list[list[str | None]] = []
    lines: list[int] = []
    faults: list[Fault] = []
    whole: list[Any] = []
    size, any_good_record = 0, False
    for line, record in source:
        if len(rows) * len(names) >= limits.BATCH_CELLS or size > limits.BLOCK_BYTES or len(whole) >= _WHOLE_RECORDS:
            yield _cells(names, rows, lines, faults, whole)
            rows, lines, faults, whole, size = [], [], [], [], 0
        if headers.seen:
            whole.append(record)
        try:
            found = matcher.row(line, record)
            rows.append([_text(found.get(name)) for name in names])
            size += sum(map(len, filter(None, rows[-1])))
            any_good_record = True
        except _BadRecord as fault:
            text = record.text if isinstance(record, NotJson) else _as_json(record)
            faults.append(Fault(len(rows), None, _SURROGATE.sub("\ufffd", text[:1000]), str(fault)))
            rows.append([None] * len(names))
        lines.append(line)
    if any_good_record:
        matcher.finish(notes)
    if rows:
        yield _cells(names, rows, lines, faults, whole)


def _cells(
    names: list[str], rows: list[list[str | None]], lines: list[int], faults: list[Fault], whole: list[Any]
) -> Cells:
    cells = Cells({}, pa.array(lines, pa.int64()), faults, source=whole or None)
    for name, column in zip(names, zip(*rows, strict=True), strict=True):
        cells.values[name] = trimmed(pa.array(column, pa.string()))
        cells.native[name] = pa.array([type(value) in _NATIVE for value in column])
    return cells


JSON = Format(
    names=("json", "jsonl"),
    is_text=True,
    recognise=lambda start, name: looks_like_json(start.decode("utf-8-sig", errors="ignore"), name),
    read=lambda file, headers, notes: read_json(file.path, headers, notes),
    guess_headers=lambda file: json_headers(file.path, file.settings),
)
