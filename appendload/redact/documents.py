"""JSON, XML, HTML and Avro: finds values outside their records, and stores the records that stay."""

import json
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from appendload.config import Reading
from appendload.formats.encoding import as_utf8
from appendload.formats.faults import Notes
from appendload.formats.file_format import PlainFile
from appendload.formats.nested import avro_blocks
from appendload.formats.nested.avro_table import avro_records
from appendload.formats.nested.json_stream import Number
from appendload.formats.nested.parents import Child
from appendload.formats.rows.grid_rows import Grid
from appendload.redact.matcher import Matcher
from appendload.redact.records_format import as_json, record_line
from appendload.redact.scan import ScannedMember
from appendload.redact.search import bytes_have_value, has_value, occurrences, redacted, unescaped
from appendload.redact.whole_records import as_values, text_of


def values_in_text(path: Path, encoding: str, matcher: Matcher) -> int:
    count, rest = 0, ""
    with path.open(encoding=encoding, errors="replace") as file:
        while block := file.read(1 << 20):
            text = rest + block
            cut = max(map(text.rfind, '<\n"')) if len(block) == 1 << 20 else len(text)
            cut = cut if cut > 0 else len(text)
            count, rest = count + occurrences(unescaped(text[:cut]), matcher), text[cut:]
    return count + occurrences(unescaped(rest), matcher)


def values_in_avro(path: Path, matcher: Matcher) -> int:
    with path.open("rb") as file:
        count = int(bytes_have_value([text_of(avro_blocks.header(file)).encode()], matcher))
    values = avro_records(PlainFile(path, Reading(), lambda size: None))
    return count + sum(occurrences(text_of(value), matcher) for _, value in values)


def _read_again(path: Path, member: ScannedMember, scratch: Path) -> Any:
    assert member.reader and member.headers
    if encoding := member.notes.detected.get("encoding"):
        path = as_utf8(path, (encoding,), scratch / "text", Notes())
    file = PlainFile(path, member.reader.file.settings, lambda size: None)
    return replace(member.reader, file=file).read(member.headers, Notes(layout=member.notes.layout))


def _unused_parents(record: Any) -> dict[str, Any]:
    """The fields of its parents that a record does not carry."""
    if not isinstance(record, Child):
        return {}
    return {path: value for path, value in record.parents.items() if path not in record or path in record.own}


def parents_have_value(path: Path, member: ScannedMember, matcher: Matcher, scratch: Path) -> bool:
    batches = _read_again(path, member, scratch)
    return any(has_value(text_of(list(map(_unused_parents, cells.source))), matcher) for cells in batches)


def write_records(path: Path, member: ScannedMember, gone: Collection[int], matcher: Matcher, target: Path) -> Path:
    index, last, dropped = 0, None, set[str]()
    with target.open("w", encoding="utf-8") as out:
        for cells in _read_again(path, member, target.parent):
            if isinstance(cells.source, Grid):
                member.notes.layout.names = [redacted(name, matcher) for name in member.notes.layout.names]
            for line, record in zip(cells.lines.to_pylist(), as_values(cells, member.notes.layout), strict=True):
                index += 1
                if index - 1 in gone:
                    continue
                parents = {}
                if isinstance(record, Child):
                    if (unused := _unused_parents(record)) != last:
                        last, dropped = (
                            unused,
                            {field[0] for field in unused.items() if has_value(text_of(field), matcher)},
                        )
                    parents = {name: value for name, value in record.parents.items() if name not in dropped}
                    record = record.own
                out.write(record_line(line, cells.sheet, record, parents))
    return target


def _pruned(value: Any, matcher: Matcher) -> Any:
    """An element of an array goes whole if it has a value outside its own arrays. Elsewhere, only the field goes."""

    def is_hers(item: Any) -> bool:
        if isinstance(item, dict):
            return any(has_value(name, matcher) or is_hers(inner) for name, inner in item.items())
        if isinstance(item, list):
            return any(is_hers(inner) for inner in item if not isinstance(inner, dict | list))
        return isinstance(item, str) and has_value(item, matcher)

    if isinstance(value, list):
        return [_pruned(item, matcher) for item in value if not is_hers(item)]
    if isinstance(value, dict):
        return {name: _pruned(item, matcher) for name, item in value.items() if not has_value(name, matcher)}
    return None if is_hers(value) else value


def pruned_json(path: Path, encoding: str, matcher: Matcher) -> str:
    """A JSON document that is not read, without what has a distinctive value. Raises `ValueError` if it is none."""
    text = path.read_text(encoding).removeprefix("\ufeff")
    return as_json(_pruned(json.loads(text, parse_int=Number, parse_float=Number), matcher))
