"""Reads a supplier's Parquet. A nested field's header is its dotted path, and a record's number is its line."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from appendload.formats.cells import Cells, as_array, trimmed
from appendload.formats.columnar.batch_size import gathered, rows_at_once
from appendload.formats.columnar.int96 import Nanoseconds, exact_times
from appendload.formats.faults import ASK_SUPPLIER, BadFile, Notes
from appendload.formats.file_format import Format
from appendload.formats.header import Headers


@contextmanager
def _opened(path: Path, int96_unit: str = "ms") -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(
            path,
            buffer_size=1 << 20,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit=int96_unit,
        ) as file:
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


def _in_nanoseconds(path: Path, field: str, rows: int) -> Iterator[pa.Array]:
    with _opened(path, "ns") as file:
        for batch in file.iter_batches(rows, columns=[field], use_threads=False):
            yield as_array(_flat(pa.Table.from_batches([batch])).column(field))


def _row_count(metadata: pq.FileMetaData) -> int:
    """The number of rows that the footer promises. Some writers leave its total at 0, and count only in row groups."""
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    if any(not group.num_rows and group.num_columns and group.column(0).num_values for group in groups):
        raise BadFile(f"the Parquet is damaged: a row group has values, but says that it has no rows. {ASK_SUPPLIER}.")
    return int(metadata.num_rows or sum(group.num_rows for group in groups))


def read_parquet(path: Path, headers: Headers, count_unpacked: Callable[[int], None], notes: Notes) -> Iterator[Cells]:
    notes.detected["format"] = "parquet"
    names = parquet_headers(path)
    places = headers.match(names, notes)
    with _opened(path) as file:
        metadata = file.metadata
        size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        count_unpacked(size)
        promised = _row_count(metadata)
        rows = rows_at_once(path, metadata, promised)
        int96 = {field.path for field in file.schema if field.physical_type == "INT96"}
        nanoseconds = {
            name: Nanoseconds(_in_nanoseconds(path, names[place], rows))
            for name, place in places.items()
            if names[place] in int96
        }
        read = 0
        for table in map(_flat, gathered(file.iter_batches(rows, use_threads=False))):
            values = {name: _as_cells(as_array(table.column(place))) for name, place in places.items()}
            cells = Cells(values, pa.arange(read + 1, read + len(table) + 1), source=table)
            for name, fine in nanoseconds.items():
                if pa.types.is_timestamp(values[name].type):
                    values[name], faults = exact_times(values[name], fine.take(len(table)), name, headers.wanted[name])
                    cells.faults += faults
                    cells.native[name] = pa.repeat(True, len(table))
            yield cells
            read += len(table)
        if read != promised:
            raise BadFile(f"the Parquet is damaged: it has {read:,} rows, but says {promised:,}. {ASK_SUPPLIER}.")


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
