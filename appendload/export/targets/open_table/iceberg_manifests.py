"""Reads and writes a snapshot's manifests with PyIceberg, through a store."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pyiceberg import manifest as manifests
from pyiceberg.conversions import to_bytes
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.partitioning import PartitionSpec, partition_record_value
from pyiceberg.schema import Schema
from pyiceberg.typedef import Record
from pyiceberg.utils.truncate import truncate_upper_bound_binary_string, truncate_upper_bound_text_string

from appendload.errors import StoreError
from appendload.export.targets.open_table.data_files import DataFile
from appendload.export.targets.open_table.iceberg_schema import Json, current_schema, current_spec
from appendload.export.targets.open_table.place import Place, scratch_folder
from appendload.export.targets.open_table.table import Commit
from appendload.store.folder import disk_errors

_BOUND_LENGTH = 64
_EPOCH = datetime(1970, 1, 1)


def location_of(place: Place) -> str:
    return f"file://{place.url}" if place.store.root else place.url


@dataclass(frozen=True)
class Contents:
    """What a snapshot consists of, by key."""

    manifests: list[str]
    entries: dict[str, Any]


def read_contents(place: Place, snapshot: Json) -> Contents | None:
    """None if a manifest is lost or damaged, or if the table has been moved."""
    root, io = location_of(place) + "/", PyArrowFileIO()
    found = Contents([], {})
    with scratch_folder() as folder:

        def fetched(url: str) -> str:
            if not url.startswith(root) or (content := place.read_if_there(url.removeprefix(root))) is None:
                raise ValueError(url)
            found.manifests.append(url.removeprefix(root))
            with disk_errors(folder):
                (path := folder / str(len(found.manifests))).write_bytes(content)
            return str(path)

        try:
            for listed in manifests.read_manifest_list(io.new_input(fetched(snapshot["manifest-list"]))):
                listed[0] = fetched(listed.manifest_path)
                for entry in listed.fetch_manifest_entry(io):
                    found.entries[entry.data_file.file_path.removeprefix(root)] = entry
        except StoreError:
            raise
        except Exception:  # The Avro reader has no error class of its own.
            return None
    return found


def write_manifests(place: Place, metadata: Json, snapshot: Json, commit: Commit, earlier: Contents) -> str:
    """Returns the URL of the manifest list. Dropped files get no entry, so none of their values stay behind."""
    schema = Schema.model_validate(current_schema(metadata))
    spec = PartitionSpec.model_validate(current_spec(metadata))
    root, io, number = location_of(place), PyArrowFileIO(), snapshot["snapshot-id"]
    manifest_key, list_key = f"metadata/{commit.stem}-manifest.avro", f"metadata/{commit.stem}-list.avro"
    listed = []
    with scratch_folder() as folder, disk_errors(folder):
        if files := commit.state.files:
            output = io.new_output(str(folder / "manifest"))
            with manifests.write_manifest(2, spec, schema, output, number, "deflate") as writer:
                for key in sorted(files & earlier.entries.keys()):
                    writer.existing(earlier.entries[key])
                for file in commit.added:
                    writer.add(manifests.ManifestEntry.from_args(data_file=_described(file, root, schema, spec)))
            listed.append(writer.to_manifest_file())
            listed[0][0] = f"{root}/{manifest_key}"  # `manifest_path` has no setter.
            place.store.upload(manifest_key, folder / "manifest")
        output = io.new_output(str(folder / "list"))
        parent, sequence = snapshot.get("parent-snapshot-id"), snapshot["sequence-number"]
        with manifests.write_manifest_list(2, output, number, parent, sequence, "deflate") as list_writer:
            if listed:
                list_writer.add_manifests(listed)
        place.store.upload(list_key, folder / "list")
    return f"{root}/{list_key}"


def _described(file: DataFile, root: str, schema: Schema, spec: PartitionSpec) -> manifests.DataFile:
    columns: dict[str, Any] = {field.name: field for field in schema.fields}
    nulls, lower, upper = {}, {}, {}
    for column, statistics in file.statistics.items():
        field = columns[column]
        nulls[field.field_id] = statistics.nulls
        if statistics.bounds:
            least, greatest = _shortened(*statistics.bounds)
            lower[field.field_id] = to_bytes(field.field_type, least)
            if greatest is not None:
                upper[field.field_id] = to_bytes(field.field_type, greatest)
    values = [
        partition_record_value(field, value, schema)
        if value is None or str(field.transform) == "identity"
        else _units_since_1970(str(field.transform), value)
        for field, value in zip(spec.fields, file.values, strict=True)
    ]
    return manifests.DataFile.from_args(
        content=manifests.DataFileContent.DATA,
        file_path=f"{root}/{file.key}",
        file_format=manifests.FileFormat.PARQUET,
        partition=Record(*values),
        record_count=file.rows,
        file_size_in_bytes=file.size,
        value_counts=dict.fromkeys(nulls, file.rows),
        null_value_counts=nulls,
        lower_bounds=lower,
        upper_bounds=upper,
    )


def _shortened(least: Any, greatest: Any) -> tuple[Any, Any]:
    if isinstance(least, str):
        try:
            upper = truncate_upper_bound_text_string(greatest, _BOUND_LENGTH)
            return least[:_BOUND_LENGTH], upper if upper is None else upper.encode().decode()
        except ValueError:  # The next character is no valid one.
            return least[:_BOUND_LENGTH], None
    if isinstance(least, bytes):
        return least[:_BOUND_LENGTH], truncate_upper_bound_binary_string(greatest, _BOUND_LENGTH)
    return least, greatest


def _units_since_1970(unit: str, start: datetime) -> int:
    years, days = start.year - _EPOCH.year, (start - _EPOCH).days
    return {"year": years, "month": years * 12 + start.month - 1, "day": days, "hour": days * 24 + start.hour}[unit]
