"""Stores the records of a file that cannot be written back in its own format: one JSON object for each."""

import json
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from appendload.formats import Cells, Headers, limits
from appendload.formats.faults import BadFile, Notes
from appendload.formats.file_format import Format, PlainFile
from appendload.formats.nested.json_fields import field_paths
from appendload.formats.nested.json_records import NotJson
from appendload.formats.nested.json_stream import Number, ObjectWithRepeatedName, TimeText
from appendload.formats.nested.json_table import record_cells
from appendload.formats.nested.parents import Enter, Leave, Step, with_parents

# JSON has no such values, so each is an object with one of these names.
_TIME, _BYTES, _BROKEN = "\0time", "\0bytes", "\0broken"


def as_json(value: Any) -> str:
    if isinstance(value, ObjectWithRepeatedName):
        value = NotJson(as_json(dict(value)), "it has the same field twice")
    if isinstance(value, NotJson):
        value = {_BROKEN: [value.text, value.fault]}
    elif isinstance(value, TimeText):
        value = {_TIME: value}
    elif isinstance(value, bytes):
        value = {_BYTES: value.hex()}
    if isinstance(value, dict):
        fields = (
            f"{json.dumps(str(name))}:{json.dumps(item) if name == _TIME else as_json(item)}"
            for name, item in value.items()
        )
        return "{" + ",".join(fields) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(as_json, value)) + "]"
    return value if isinstance(value, Number) else json.dumps(value)


def record_line(line: int, sheet: str | None, record: Any, parents: dict[str, Any]) -> str:
    more = ({"sheet": sheet} if sheet else {}) | ({"parents": parents} if parents else {})
    return as_json({"line": line, "record": record} | more) + "\n"


def _object(fields: dict[str, Any]) -> Any:
    if _TIME in fields:
        return TimeText(fields[_TIME])
    if _BYTES in fields:
        return bytes.fromhex(fields[_BYTES])
    return NotJson(*map(str, fields[_BROKEN])) if _BROKEN in fields else fields


_DECODER = json.JSONDecoder(object_hook=_object, parse_int=Number, parse_float=Number, parse_constant=Number)


def _stored(path: Path) -> Iterator[tuple[str, int, Any, dict[str, Any]]]:
    with path.open("rb") as file:
        while text := file.readline(8 * limits.RECORD_BYTES):
            try:
                item = _DECODER.decode(text.decode())
                found = (
                    str(item.get("sheet", "")),
                    int(item["line"][:15]),
                    item["record"],
                    dict(item.get("parents", {})),
                )
            except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
                raise BadFile("the records that an erasure left are damaged. Ask the supplier for the file.") from None
            yield found


def _read(file: PlainFile, headers: Headers, notes: Notes) -> Iterator[Cells]:
    notes.detected["format"] = "erased records"

    def walk() -> Iterator[Step]:
        for _, line, record, parents in _stored(file.path):
            yield from (Enter(), (line, record), Leave(parents))

    if any(parents for *_, parents in _stored(file.path)):
        yield from record_cells(with_parents(walk, field_paths, headers, notes), headers, notes)
        return
    for sheet, stored in groupby(_stored(file.path), lambda item: item[0]):
        for cells in record_cells(((line, record) for _, line, record, _ in stored), headers, notes):
            cells.sheet = sheet or None
            yield cells


RECORDS = Format(("erased records",), True, lambda start, name: False, _read, lambda file: [])
