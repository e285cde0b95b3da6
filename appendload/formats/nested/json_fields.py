"""Matches the fields of records that are JSON values to the declared columns, and gathers their cells."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from appendload.formats import limits
from appendload.formats.cells import Cells, trimmed
from appendload.formats.faults import Fault, Notes
from appendload.formats.header import Headers
from appendload.formats.nested.json_records import NotJson
from appendload.formats.nested.json_stream import Number, ObjectWithRepeatedName, TimeText

_SURROGATE = re.compile("[\ud800-\udfff]")
_WHOLE_RECORDS = 10_000  # How many are held at a time, with the fields that are not declared.
_NATIVE = frozenset((Number, TimeText))


class BadRecord(Exception):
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
        raise BadRecord("has the same field twice")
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
    except BadRecord:
        return list(record)


class FieldMatcher:
    """Matches each record's fields to the declared columns, and remembers which fields the file has."""

    def __init__(self, headers: Headers) -> None:
        self.headers = headers
        self.spellings: dict[str, str] = {}
        self.seen: dict[str, None] = {}
        self.used: set[str] = set()
        self.has_good_record = False
        self._places: dict[tuple[str, ...], dict[str, int]] = {}

    def match(self, line: int, record: Any) -> tuple[list[Any], dict[str, int]]:
        """The values of the record's fields, and the place of each declared column among them."""
        if not isinstance(record, dict):
            raise BadRecord(f"is not JSON: {record.fault}" if isinstance(record, NotJson) else "is not an object")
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
        return [value for _, value in fields], places

    def finish(self, notes: Notes) -> None:
        """A record may leave a field out, but a column that no record has is missing."""
        if not self.has_good_record:
            return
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
        raise BadRecord("has bytes that are not text")
    else:
        text = _as_json(value)
    if text and not text.isascii() and _SURROGATE.search(text):
        raise BadRecord("has half of a surrogate pair, which is no character")
    return text


class RecordBatch:
    """Records on their way to becoming one batch of cells."""

    def __init__(self, matcher: FieldMatcher) -> None:
        self._matcher, self._names = matcher, list(matcher.headers.wanted)
        self._rows: list[list[str | None]] = []
        self._faults: list[Fault] = []
        self._whole: list[Any] = []
        self._size = 0
        self.lines: list[int] = []

    @property
    def is_full(self) -> bool:
        has_many_cells = len(self._rows) * len(self._names) >= limits.BATCH_CELLS
        return has_many_cells or self._size > limits.BLOCK_BYTES or len(self._whole) >= _WHOLE_RECORDS

    def add(self, line: int, record: Any) -> None:
        self._whole.append(record)
        try:
            values, places = self._matcher.match(line, record)
            row = [_text(values[places[name]]) if name in places else None for name in self._names]
            self._size += sum(map(len, filter(None, row)))
            self._matcher.has_good_record = True
        except BadRecord as fault:
            text = record.text if isinstance(record, NotJson) else _as_json(record)
            self._faults.append(Fault(len(self._rows), None, _SURROGATE.sub("\ufffd", text[:1000]), str(fault)))
            row = [None] * len(self._names)
        self._rows.append(row)
        self.lines.append(line)

    def cells(self) -> Cells:
        cells = Cells({}, pa.array(self.lines, pa.int64()), self._faults, source=self._whole)
        for name, column in zip(self._names, zip(*self._rows, strict=True), strict=True):
            cells.values[name] = trimmed(pa.array(column, pa.string()))
            cells.native[name] = pa.array([type(value) in _NATIVE for value in column])
        return cells
