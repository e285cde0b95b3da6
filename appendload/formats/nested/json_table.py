"""Reads JSON records as a table. A nested field's header is its dotted path."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from appendload.config import Reading
from appendload.formats.cells import Cells
from appendload.formats.faults import Notes
from appendload.formats.file_format import Format
from appendload.formats.header import Headers
from appendload.formats.nested.json_fields import FieldMatcher, RecordBatch, field_paths
from appendload.formats.nested.json_lines import line_cells
from appendload.formats.nested.json_records import has_a_record_a_line, looks_like_json, records
from appendload.formats.nested.parents import Records, with_parents


def record_headers(found: Records) -> list[str]:
    """The fields that the first records have."""
    return list(dict.fromkeys(header for _, record in islice(found, 1000) for header in field_paths(record)))


def json_headers(path: Path, read: Reading) -> list[str]:
    carry = partial(with_parents, paths=field_paths, headers=None, notes=Notes())
    return record_headers(records(path, read, lambda record: len(field_paths(record)), carry, Notes()))


def read_json(path: Path, headers: Headers, notes: Notes) -> Iterator[Cells]:
    with path.open(encoding="utf-8-sig") as file:
        if has_a_record_a_line(file, headers.contract.read):
            notes.detected["format"] = "jsonl"
            yield from line_cells(file, headers, notes)
            return
    carry = partial(with_parents, paths=field_paths, headers=headers, notes=notes)
    found = records(path, headers.contract.read, lambda record: headers.score(field_paths(record)), carry, notes)
    yield from record_cells(found, headers, notes)


def record_cells(source: Records, headers: Headers, notes: Notes) -> Iterator[Cells]:
    """Yields the declared columns of records that are JSON values, whichever format they came from."""
    batch = RecordBatch(matcher := FieldMatcher(headers))
    for line, record in source:
        if batch.is_full:
            yield batch.cells()
            batch = RecordBatch(matcher)
        batch.add(line, record)
    matcher.finish(notes)
    if batch.lines:
        yield batch.cells()


JSON = Format(
    names=("json", "jsonl"),
    is_text=True,
    recognise=lambda start, name: looks_like_json(start.decode("utf-8-sig", errors="ignore"), name),
    read=lambda file, headers, notes: read_json(file.path, headers, notes),
    guess_headers=lambda file: json_headers(file.path, file.settings),
)
