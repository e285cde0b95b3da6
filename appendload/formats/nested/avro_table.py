"""Reads Avro. A nested field's header is its dotted path, and a record's number is its line."""

import io
import json
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from appendload.errors import AppendloadError, extra
from appendload.formats.cells import Cells
from appendload.formats.faults import ASK_SUPPLIER, BadFile, Notes
from appendload.formats.file_format import Format, PlainFile
from appendload.formats.header import Headers
from appendload.formats.nested import avro_blocks, avro_values
from appendload.formats.nested.json_fields import field_paths
from appendload.formats.nested.json_nested import walk_value
from appendload.formats.nested.json_table import record_cells, record_headers
from appendload.formats.nested.parents import Records, Step, with_parents
from appendload.parallel import stop_if_asked


@contextmanager
def _library_errors() -> Iterator[None]:
    """fastavro and the codecs can raise nearly anything on a damaged file."""
    try:
        yield
    except (AppendloadError, CancelledError, MemoryError):
        raise
    except Exception as error:
        fault = str(error)[:100] or type(error).__name__
        raise BadFile(f"the Avro is cut off or damaged ({fault}). {ASK_SUPPLIER}.") from None


def avro_records(file: PlainFile) -> Records:
    with extra("avro"):
        import fastavro

    avro_values.register(fastavro.read.LOGICAL_READERS)
    with file.path.open("rb") as source, _library_errors():
        metadata = avro_blocks.header(source)
        schema = fastavro.parse_schema(avro_values.prepared(json.loads(metadata["avro.schema"])))
        number = size = 0
        for count, data in avro_blocks.blocks(source, metadata.get("avro.codec", b"null").decode()):
            stop_if_asked()
            size += len(data)
            file.check_unpacked(size)
            block = io.BytesIO(data)
            for _ in range(count):
                number += 1
                yield number, avro_values.as_json_value(fastavro.schemaless_reader(block, schema, None))
            if block.tell() != len(data):
                raise ValueError("a block has more than its records")


def _schema_paths(path: Path) -> list[str]:
    """The dotted path of each field, as far as the schema spells it out in place."""

    def paths(schema: Any, path: str) -> Iterator[str]:
        if isinstance(schema, list):
            for branch in schema:
                yield from paths(branch, path) if branch != "null" else ()
        elif isinstance(schema, dict) and "fields" in schema:
            for field in schema["fields"]:
                yield from paths(field["type"], f"{path}.{field['name']}".lstrip("."))
        elif path:
            yield path

    with path.open("rb") as source, _library_errors():
        return list(dict.fromkeys(paths(json.loads(avro_blocks.header(source)["avro.schema"]), "")))


def _records(file: PlainFile, headers: Headers | None, notes: Notes) -> Records:
    wanted = file.settings.records
    if not wanted:
        return avro_records(file)
    known = _schema_paths(file.path)
    if not any(f"{wanted}.".startswith(f"{path}.") for path in known):
        return avro_records(file)  # As in a bare JSON array, the records need no path.

    def walk() -> Iterator[Step]:
        for number, value in avro_records(file):
            yield from walk_value(number, value, wanted)

    return with_parents(walk, field_paths, headers, notes)


def read_avro(file: PlainFile, headers: Headers, notes: Notes) -> Iterator[Cells]:
    notes.detected["format"] = "avro"
    return record_cells(_records(file, headers, notes), headers, notes)


def avro_headers(file: PlainFile) -> list[str]:
    found = record_headers(_records(file, None, Notes())) or _schema_paths(file.path)
    parents = {header.rpartition(".")[0] for header in found}  # A record that is null hides its fields.
    return [header for header in found if header not in parents]


AVRO = Format(
    names=("avro",),
    is_text=False,
    recognise=lambda start, name: start.startswith(avro_blocks.MAGIC) and b"avro." in start,
    read=read_avro,
    guess_headers=avro_headers,
)
