"""Writes the lake's Parquet."""

from collections.abc import Iterable
from pathlib import Path
from types import TracebackType
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from appendload.config import Contract
from appendload.load.values import arrow_type

_GROUP_ROWS = 100_000
_GROUP_BYTES = 16 << 20
_COUNTERS = ("_row", "_line")


def data_schema(contract: Contract) -> pa.Schema:
    """The schema of a load's Parquet: the declared columns, then the lineage columns."""
    lineage = {
        "_received_at": pa.timestamp("us", "UTC"),
        "_file": pa.string(),
        "_row": pa.int64(),
        "_line": pa.int64(),
        "_delivery": pa.string(),
    }
    return pa.schema({name: arrow_type(column) for name, column in contract.columns.items()} | lineage)


class RowGroupWriter:
    """Writes small tables to Parquet in full row groups. With no rows there is no file, unless `even_if_empty`.

    A text column may be dictionary-encoded, if it is so in every table.
    """

    def __init__(
        self, path: Path, schema: pa.Schema, even_if_empty: bool = False, with_statistics: Iterable[str] = ()
    ) -> None:
        self._with_statistics = list(with_statistics)
        self.path, self._schema, self._even_if_empty = path, schema, even_if_empty
        self._pending: list[pa.Table] = []
        self._fullness, self.has_rows = 0.0, False
        self._writer: pq.ParquetWriter | None = None

    def _open(self, schema: pa.Schema) -> pq.ParquetWriter:
        """Counters and amounts rarely repeat, so a dictionary would only slow them down."""
        amounts = [field.name for field in schema if pa.types.is_decimal(field.type) and field.type.precision <= 18]
        return pq.ParquetWriter(
            self.path,
            schema,
            compression="zstd",
            use_dictionary=[name for name in schema.names if name not in (*_COUNTERS, *amounts)],
            column_encoding=dict.fromkeys((*_COUNTERS, *amounts), "DELTA_BINARY_PACKED"),
            write_statistics=self._with_statistics or False,
            write_batch_size=8192,
            store_decimal_as_integer=True,
            store_schema=False,
        )

    def write(self, table: pa.Table) -> None:
        self._pending.append(table)
        self.has_rows |= len(table) > 0
        self._fullness += max(len(table) / _GROUP_ROWS, table.get_total_buffer_size() / _GROUP_BYTES)
        if self._fullness >= 1:
            self._flush()

    def _flush(self) -> None:
        if any(map(len, self._pending)):
            table = pa.concat_tables(self._pending)
            self._writer = self._writer or self._open(table.schema)
            self._writer.write_table(table.unify_dictionaries() if len(self._pending) > 1 else table)
        self._pending, self._fullness = [], 0.0

    def close(self) -> None:
        """Closing it again does nothing."""
        self._flush()
        if not self._writer and self._even_if_empty:
            self._writer = self._open(self._schema)
        if self._writer:
            self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()
