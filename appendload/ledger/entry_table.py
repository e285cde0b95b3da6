"""Entries as a table, with the fields that the SQL reads."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from appendload.ledger.entries import FIELDS

_ARROW = {
    "bigint": pa.int64(),
    "boolean": pa.bool_(),
    "varchar[]": pa.list_(pa.string()),
    "bigint[]": pa.list_(pa.int64()),
}
_ENTRY = pa.struct({field: _ARROW.get(kind, pa.string()) for field, kind in FIELDS.items()})
_AT_ONCE = 100_000


def as_table(entries: Sequence[Mapping[str, object]]) -> pa.Table:
    """Times are still text."""
    parts = [pa.array(entries[start : start + _AT_ONCE], _ENTRY) for start in range(0, len(entries) or 1, _AT_ONCE)]
    return pa.Table.from_batches(map(pa.RecordBatch.from_struct_array, parts))
