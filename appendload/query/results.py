"""Streams a query's result, to a caller or into a file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from appendload.errors import UsageError
from appendload.query.session import Session
from appendload.rule import name
from appendload.tabular import replacing, write_csv, write_json


def streamed(db: duckdb.DuckDBPyConnection, sql: str) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
    """The column names, and the rows."""

    def rows() -> Iterator[tuple[Any, ...]]:
        while batch := result.fetchmany(10_000):
            yield from batch

    result = db.execute(sql)
    return [column[0] for column in result.description or ()], rows()


def for_parquet(result: duckdb.DuckDBPyRelation, rows_at_once: int) -> pa.RecordBatchReader:
    """Through Arrow, because DuckDB's own writer turns the sum of integers into a float. Intervals become text."""
    if "INTERVAL" in (kinds := list(map(str, result.types))):
        columns = (
            f"#{place}{'::varchar' if kind == 'INTERVAL' else ''} as {name(column)}"
            for place, (column, kind) in enumerate(zip(result.columns, kinds, strict=True), 1)
        )
        result = result.project(", ".join(columns))
    return result.to_arrow_reader(rows_at_once)


def save(session: Session, sql: str, path: Path, raw: bool) -> int:
    """Returns how many CSV cells were guarded."""
    kind = path.suffix.lower()
    if kind not in (".csv", ".json", ".parquet"):
        raise UsageError(f"{path} must end in .csv, .json or .parquet.")
    with replacing(path) as draft, session.ready_for(sql) as db:
        if kind == ".parquet":
            if (result := db.sql(sql)) is None:
                raise UsageError("That statement gives no rows to write.")
            batches = for_parquet(result, 200_000)
            with pq.ParquetWriter(draft, batches.schema, compression="zstd") as writer:
                for batch in batches:
                    writer.write_batch(batch)
            return 0
        with draft.open("w", encoding="utf-8", newline="") as out:
            if kind == ".csv":
                return write_csv(out, *streamed(db, sql), raw)
            write_json(out, *streamed(db, sql))
            return 0
