"""Keeps batches of Parquet and ORC to a size in bytes. A small file can stand for gigabytes of repeated text."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from appendload.formats import limits

_MOST_ROWS = 131_072
_LONGEST_GUESS = 1 << 16


def gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Joins small batches into tables of about a block."""
    waiting, size, rows = [], 0, 0
    for batch in batches:
        waiting.append(batch)
        size, rows = size + _decoded_size(batch), rows + len(batch)
        if size > limits.BLOCK_BYTES // 2 or rows >= _MOST_ROWS:
            yield pa.Table.from_batches(waiting)
            waiting, size, rows = [], 0, 0
    if rows:
        yield pa.Table.from_batches(waiting)


def _decoded_size(batch: pa.RecordBatch) -> int:
    return sum(
        len(column) * (4 + _longest(column)) if pa.types.is_dictionary(column.type) else column.nbytes
        for column in batch.columns
    )


def rows_at_once(path: Path, metadata: pq.FileMetaData, rows: int) -> int:
    """How many rows of a Parquet file are safe to decode together. Its stated sizes count a repeated text only once."""
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    stated = sum(group.total_byte_size for group in groups)
    widest = max(
        (_widest_row(path, metadata, number) for number, group in enumerate(groups) if group.num_rows), default=0
    )
    return max(1, min(_MOST_ROWS, limits.BLOCK_BYTES * rows // max(stated, 1), 2 * limits.BLOCK_BYTES // (widest + 1)))


def _widest_row(path: Path, metadata: pq.FileMetaData, number: int) -> int:
    """The most bytes that a row of this row group can have, in the columns that pack repeats."""
    group, width, in_dictionaries = metadata.row_group(number), 0, {}
    for place in range(group.num_columns):
        chunk, column = group.column(place), metadata.schema.column(place)
        values = -(-chunk.num_values // group.num_rows)
        width += values * max(column.length, 8)
        if column.physical_type != "BYTE_ARRAY":
            continue
        if "DELTA_BYTE_ARRAY" in chunk.encodings or str(column.logical_type).startswith("Decimal"):
            width += values * min(chunk.total_uncompressed_size, _LONGEST_GUESS)
        elif any("DICTIONARY" in encoding for encoding in chunk.encodings):
            in_dictionaries[column.path] = values
    if in_dictionaries:
        with pq.ParquetFile(
            path, metadata=metadata, read_dictionary=list(in_dictionaries), buffer_size=1 << 20
        ) as file:
            for name, values in in_dictionaries.items():
                # The first batch that has a value comes with the whole dictionary.
                batches = file.iter_batches(1024, [number], [name], use_threads=False)
                lengths = (max(map(_longest, batch.columns), default=1) for batch in batches)
                width += values * next(filter(None, lengths), 0)
    return width


def _longest(values: pa.Array) -> int:
    kind = values.type
    if pa.types.is_struct(kind):
        return sum(map(_longest, values.flatten()))
    if inner := [part for name in ("dictionary", "storage", "values") if (part := getattr(values, name, None))]:
        return _longest(inner[0])
    if kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        return pc.max(pc.binary_length(values)).as_py() or 0
    return 0
