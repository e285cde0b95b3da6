"""Writes the lake's Parquet."""

from pathlib import Path
from types import TracebackType
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from appendload.config import Feed
from appendload.load.values import arrow_type

_GROUP_ROWS = 100_000
_GROUP_BYTES = 16 << 20
_COUNTERS = ("_row", "_line")


def data_schema(feed: Feed) -> pa.Schema:
    lineage = {
        "_received_at": pa.timestamp("us", "UTC"),
        "_file": pa.string(),
        "_row": pa.int64(),
        "_line": pa.int64(),
        "_delivery": pa.string(),
    }
    return pa.schema({name: arrow_type(column) for name, column in feed.columns.items()} | lineage)


class ParquetOut:
    """Gathers small tables into row groups. Unless `even_if_empty`, no rows make no file."""

    def __init__(self, path: Path, schema: pa.Schema, even_if_empty: bool = False) -> None:
        self.path, self._schema = path, schema
        self._waiting: list[pa.Table] = []
        self._writer = self._open() if even_if_empty else None

    def _open(self) -> pq.ParquetWriter:
        return pq.ParquetWriter(
            self.path,
            self._schema,
            compression="zstd",
            use_dictionary=[name for name in self._schema.names if name not in _COUNTERS],
            column_encoding=dict.fromkeys(_COUNTERS, "DELTA_BINARY_PACKED"),
            store_decimal_as_integer=True,
            store_schema=False,
        )

    def write(self, table: pa.Table) -> None:
        self._waiting.append(table)
        if sum(map(len, self._waiting)) >= _GROUP_ROWS or sum(part.nbytes for part in self._waiting) >= _GROUP_BYTES:
            self._flush()

    def _flush(self) -> None:
        if any(map(len, self._waiting)):
            self._writer = self._writer or self._open()
            self._writer.write_table(pa.concat_tables(self._waiting))
        self._waiting = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._flush()
        if self._writer:
            self._writer.close()
