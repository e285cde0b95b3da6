"""Searches Parquet and ORC, and writes them again without some rows."""

from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from appendload.formats.cells import as_array
from appendload.formats.columnar.orc_table import orc_tables
from appendload.redact.matcher import Matcher
from appendload.redact.search import bytes_have_value, has_value, redacted
from appendload.redact.whole_records import mentions_in

_ROWS = 65_536


def _tables(path: Path, kind: str) -> Iterator[pa.Table]:
    if kind == "orc":
        yield from orc_tables(path, None)
        return
    with pq.ParquetFile(path, pre_buffer=False, coerce_int96_timestamp_unit="us") as file:
        for batch in file.iter_batches(_ROWS, use_threads=False):
            yield pa.Table.from_batches([batch])


def _schema_and_notes(path: Path, kind: str) -> tuple[pa.Schema, list[bytes]]:
    if kind == "orc":
        from pyarrow import orc

        file = orc.ORCFile(path)
        return file.schema, [note for pair in file.metadata.items() for note in pair]
    with pq.ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
        notes = [note for pair in (file.metadata.metadata or {}).items() for note in pair]
        return file.schema_arrow, [*notes, (file.metadata.created_by or "").encode()]


def _plain(field: pa.Field) -> pa.Field:
    """Without metadata, and without dictionaries, which would keep the values of rows that are gone."""
    kind = field.type
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    elif pa.types.is_struct(kind):
        kind = pa.struct(map(_plain, kind))
    elif pa.types.is_map(kind):
        kind = pa.map_(_plain(kind.key_field), _plain(kind.item_field))
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        kind = pa.list_(_plain(kind.value_field))
    elif kind in (pa.string_view(), pa.binary_view()):
        kind = pa.string() if kind == pa.string_view() else pa.binary()
    return pa.field(field.name, kind, field.nullable)


def metadata_has_value(path: Path, kind: str, matcher: Matcher) -> bool:
    schema, notes = _schema_and_notes(path, kind)
    notes += [note for field in schema for pair in (field.metadata or {}).items() for note in pair]
    return any(has_value(name, matcher) for name in schema.names) or bytes_have_value([b" ".join(notes)], matcher)


def rows_with_value(path: Path, kind: str, matcher: Matcher) -> set[int]:
    found, count = set[int](), 0
    for table in _tables(path, kind):
        found |= {count + place for place in mentions_in(list(map(as_array, table.columns)), matcher)}
        count += len(table)
    return found


def write_without(path: Path, kind: str, indexes: Collection[int], matcher: Matcher, target: Path) -> Path:
    plain = pa.schema(map(_plain, _schema_and_notes(path, kind)[0]))
    schema = pa.schema(field.with_name(redacted(field.name, matcher)) for field in plain)
    gone, count = pa.array(indexes, pa.int64()), 0
    if kind == "orc":
        from pyarrow import orc

        writer, write = (out := orc.ORCWriter(target)), out.write
    else:
        writer, write = (out := pq.ParquetWriter(target, schema, compression="zstd")), out.write_table
    with writer:
        write(schema.empty_table())
        for table in _tables(path, kind):
            stays = pc.invert(pc.is_in(pa.arange(count, count + len(table)), gone))
            write(pa.table(table.cast(plain).filter(stays).columns, schema=schema))
            count += len(table)
    return target
