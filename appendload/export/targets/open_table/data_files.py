"""Streams sorted rows into Parquet files, one partition after another."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from appendload.export.targets.open_table.location import scratch_folder
from appendload.export.targets.open_table.statistics import refuse_infinite_times
from appendload.export.targets.open_table.table_layout import HASH, TableLayout, partition_id
from appendload.parallel import ahead
from appendload.query import Session
from appendload.store import Store
from appendload.store.folder import disk_errors

FILE_BYTES = 128 << 20
GROUP_ROWS = 500_000
GROUP_BYTES = 64 << 20
_BATCH_ROWS = 2048


@dataclass(frozen=True)
class DataFile:
    key: str
    size: int
    rows: int
    digest: int
    values: list[Any]
    """Those of its partition."""
    footer: pq.FileMetaData

    @property
    def partition(self) -> str:
        return partition_id(self.values)


def write_files(
    session: Session, query: str, layout: TableLayout, schema: pa.Schema, store: Store, stem: str
) -> Iterator[DataFile]:
    """Yields each file once it is in the store. Names hold no values, so any value can be a partition's."""
    number = 0
    with scratch_folder() as folder, closing(ahead(_batches(session, query))) as batches:
        for values, slices in groupby(_slices(batches, layout), key=lambda item: item[0]):
            groups = _row_groups(batch for _, batch in slices)
            for first in groups:
                number += 1
                path, key = folder / f"{number}.parquet", f"data/{stem}-{number:05}.parquet"
                with disk_errors(path):
                    footer, digest = _write_file(path, schema, first, groups)
                    refuse_infinite_times(footer, layout.schema)
                    size = path.stat().st_size
                    store.upload(key, path)
                    path.unlink()
                yield DataFile(key, size, footer.num_rows, digest, values, footer)


def _batches(session: Session, query: str) -> Iterator[pa.RecordBatch]:
    with session.errors():
        reader: Any = session.db.sql(query).to_arrow_reader(_BATCH_ROWS)
        yield from reader


def _slices(batches: Iterable[pa.RecordBatch], layout: TableLayout) -> Iterator[tuple[list[Any], pa.RecordBatch]]:
    """Cuts the batches where a partition ends."""
    for batch in filter(len, batches):
        ends = {end for own in layout.value_columns for end in pc.run_end_encode(batch[own]).run_ends.to_pylist()}
        start = 0
        for end in sorted({*ends, len(batch)}):
            yield layout.values_at(batch, start), batch.slice(start, end - start)
            start = end


def _row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    waiting, rows, size = [], 0, 0
    for batch in batches:
        waiting.append(batch)
        rows, size = rows + len(batch), size + batch.nbytes
        if rows >= GROUP_ROWS or size >= GROUP_BYTES:
            yield pa.Table.from_batches(waiting)
            waiting, rows, size = [], 0, 0
    if waiting:
        yield pa.Table.from_batches(waiting)


def _write_file(path: Path, schema: pa.Schema, first: pa.Table, more: Iterator[pa.Table]) -> tuple[Any, int]:
    """Takes row groups until the file is large enough. Returns its footer and the sum of its rows' hashes."""
    group, digest = first, 0
    # Plain and dictionary encodings, which are the default, are the ones that every engine reads.
    with pq.ParquetWriter(path, schema, compression="zstd", store_decimal_as_integer=True, store_schema=False) as out:
        while group is not None:
            out.write_table(group.select(schema.names).cast(schema))
            digest += pc.sum(group[HASH]).as_py()
            group = next(more, None) if path.stat().st_size < FILE_BYTES else None
    return pq.read_metadata(path), digest % 2**64
