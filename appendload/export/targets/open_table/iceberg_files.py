"""Lets PyIceberg read and write a table's manifests through our store, and describes data files to it."""

import io
from datetime import datetime
from typing import Any

from pyiceberg import manifest
from pyiceberg.io import FileIO, InputFile, OutputFile
from pyiceberg.io import pyarrow as arrow
from pyiceberg.partitioning import partition_record_value
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.typedef import Record
from pyiceberg.types import DoubleType, FloatType

from appendload.export.targets.open_table.data_files import DataFile
from appendload.export.targets.open_table.location import TableLocation
from appendload.store import Missing

_METRICS = "write.metadata.metrics"


def address_of(place: TableLocation) -> str:
    return f"file://{place.url}" if place.store.root else place.url


class StoreIO(FileIO):
    """What it writes waits in `written`, by key. A URL outside the table is `Missing`: the table has been moved."""

    def __init__(self, place: TableLocation) -> None:
        super().__init__()
        self._store, self._root = place.store, address_of(place) + "/"
        self.written: dict[str, bytes] = {}

    def key_of(self, url: str) -> str:
        if not url.startswith(self._root):
            raise Missing(f"{url} is outside the table.")
        return url.removeprefix(self._root)

    def read(self, url: str) -> bytes:
        return self.written.get(self.key_of(url)) or self._store.read(self.key_of(url))

    def new_input(self, location: str) -> "_File":
        return _File(location, self)

    new_output = new_input

    def delete(self, location: str | InputFile | OutputFile) -> None:
        raise NotImplementedError("Only clearing deletes a table's files.")


class _File(InputFile, OutputFile):
    def __init__(self, location: str, files: StoreIO) -> None:
        super().__init__(location)
        self._files = files

    def __len__(self) -> int:
        return len(self._files.read(self.location))

    def exists(self) -> bool:
        return self._files.key_of(self.location) in self._files.written

    def to_input_file(self) -> InputFile:
        return self

    def open(self, seekable: bool = True) -> Any:
        return io.BytesIO(self._files.read(self.location))

    def create(self, overwrite: bool = False) -> Any:
        written, key = self._files.written, self._files.key_of(self.location)

        class Buffer(io.BytesIO):
            def close(self) -> None:
                written[key] = self.getvalue()

        return Buffer()


def described(file: DataFile, metadata: TableMetadata) -> manifest.DataFile:
    schema, spec = metadata.schema(), metadata.spec()
    values = []
    for field, value in zip(spec.fields, file.values, strict=True):
        kind = schema.find_type(field.source_id)
        plain = value.date() if isinstance(value, datetime) and str(kind) == "date" else value
        values.append(field.transform.transform(kind)(partition_record_value(field, plain, schema)))
    try:
        statistics = _statistics(file, metadata, "truncate(64)")
    except (OverflowError, ValueError):  # A time that Python lacks, or a text that cannot be rounded up.
        statistics = _statistics(file, metadata, "counts")
    return manifest.DataFile.from_args(
        content=manifest.DataFileContent.DATA,
        file_path=f"{metadata.location}/{file.key}",
        file_format=manifest.FileFormat.PARQUET,
        partition=Record(*values),
        file_size_in_bytes=file.size,
        spec_id=spec.spec_id,
        **statistics,
    )


def _statistics(file: DataFile, metadata: TableMetadata, mode: str) -> dict[str, Any]:
    """Floats get no bounds. Parquet's leave out NaN, so an engine that trusted them would skip rows."""
    schema = metadata.schema()
    floats = (field.name for field in schema.fields if isinstance(field.field_type, FloatType | DoubleType))
    modes = {f"{_METRICS}.default": mode} | {f"{_METRICS}.column.{column}": "counts" for column in floats}
    plan, ids = arrow.compute_statistics_plan(schema, modes), arrow.parquet_path_to_id_mapping(schema)
    return arrow.data_file_statistics_from_parquet_metadata(file.footer, plan, ids).to_serialized_dict()
