"""Reads a supplier's Parquet. A nested field's header is its dotted path, and a record's number is its line."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from appendload.load.faults import ASK_SUPPLIER, BadFile, Notes
from appendload.load.read import limits
from appendload.load.read.cells import Cells, as_array, trimmed
from appendload.load.read.file_format import Format
from appendload.load.read.header import Headers


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True) as file:
            yield file
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise BadFile(f"the Parquet is cut off or damaged ({str(error)[:150].strip()}). {ASK_SUPPLIER}.") from None


def _flat(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def parquet_headers(path: Path) -> list[str]:
    with _opened(path) as file:
        return list(_flat(file.schema_arrow.empty_table()).column_names)


def _as_cells(values: pa.Array) -> pa.Array:
    if isinstance(values.type, pa.BaseExtensionType) and not isinstance(values.type, pa.UuidType):
        values = values.storage
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if isinstance(values.type, pa.UuidType):
        return pa.array([value and str(value) for value in values.to_pylist()], pa.string())
    if values.type in (pa.string(), pa.large_string(), pa.string_view()):
        values.validate(full=True)
        return trimmed(values.cast(pa.string()))
    return values


def read_parquet(path: Path, headers: Headers, count_unpacked: Callable[[int], None], notes: Notes) -> Iterator[Cells]:
    notes.detected["format"] = "parquet"
    names = parquet_headers(path)
    places = headers.match(names, notes)
    with _opened(path) as file:
        metadata = file.metadata
        size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        count_unpacked(size)
        rows = max(1, min(131_072, limits.BLOCK_BYTES * metadata.num_rows // max(size, 1)))
        read = 0
        for batch in file.iter_batches(rows, use_threads=False):
            table = _flat(pa.Table.from_batches([batch]))
            values = {name: _as_cells(as_array(table.column(place))) for name, place in places.items()}
            yield Cells(values, pa.arange(read + 1, read + len(table) + 1))
            read += len(table)
        if read != metadata.num_rows:
            raise BadFile(
                f"the Parquet is damaged: it has {read:,} rows, but says {metadata.num_rows:,}. {ASK_SUPPLIER}."
            )


def _looks_like_parquet(start: bytes, name: str) -> bool:
    """A CSV header can start with PAR1 too, but no control character follows it there."""
    return start.startswith(b"PAR1") and min(start[4:8], default=0) < ord(" ")


PARQUET = Format(
    names=("parquet",),
    is_text=False,
    recognise=_looks_like_parquet,
    read=lambda file, headers, notes: read_parquet(file.path, headers, file.count_unpacked, notes),
    guess_headers=lambda file: parquet_headers(file.path),
)
