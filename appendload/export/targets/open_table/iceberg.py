"""An Iceberg table of format 2 that needs no catalog: `metadata/vN.metadata.json` and `version-hint.text`."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import pyarrow as pa
import pyiceberg.table
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.exceptions import ValidationError
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io.pyarrow import schema_to_pyarrow
from pyiceberg.manifest import DataFile
from pyiceberg.table import update
from pyiceberg.table.locations import LocationProvider, SimpleLocationProvider
from pyiceberg.table.metadata import TableMetadata, TableMetadataUtil
from pyiceberg.table.snapshots import Snapshot

from appendload.errors import DataError, StoreError
from appendload.export.targets.open_table.iceberg_files import StoreIO, address_of, described
from appendload.export.targets.open_table.iceberg_schema import with_layout
from appendload.export.targets.open_table.location import TableLocation
from appendload.export.targets.open_table.table import KEPT_VERSIONS, STATE, Commit, Oldest, Table
from appendload.export.targets.open_table.table_layout import TableLayout
from appendload.store import Missing

HINT = "metadata/version-hint.text"
VERSION = "appendload.version"
_LOGGED = "write.metadata.previous-versions-max"
_METADATA = re.compile(r"v([0-9]+)\.metadata\.json")


def _key(version: int) -> str:
    return f"metadata/v{version}.metadata.json"


def _moment(snapshot: Snapshot) -> datetime:
    return datetime.fromtimestamp(snapshot.timestamp_ms / 1000, UTC)


def _noted(snapshot: Snapshot, name: str) -> str | None:
    """None for another writer's snapshot."""
    return snapshot.summary[name] if snapshot.summary else None


@dataclass(frozen=True)
class _Contents:
    """What a snapshot consists of, by key."""

    manifests: list[str]
    files: dict[str, DataFile]


class _Draft(pyiceberg.table.Table):
    """A table whose transactions are never committed. Its manifests' names start with `stem`, as clearing needs."""

    def __init__(self, metadata: TableMetadata, files: StoreIO, stem: str) -> None:
        super().__init__(("draft",), metadata, "", files, NoopCatalog("draft"))
        self._stem = stem

    def location_provider(self) -> LocationProvider:
        stem = self._stem

        class WithStem(SimpleLocationProvider):
            def new_metadata_location(self, metadata_file_name: str) -> str:
                return super().new_metadata_location(f"{stem}-{metadata_file_name}")

        return WithStem(self.metadata.location, {})


class IcebergTable(Table):
    format_name = "Iceberg"

    def __init__(self, place: TableLocation) -> None:
        super().__init__(place)
        self._io, self.version = StoreIO(place), self.newest_version()
        self.exists = self.version > 0
        self._metadata = self._read(self.version) if self.exists else None
        self.properties = dict(self._metadata.properties) if self._metadata else {}
        snapshot = self._metadata.current_snapshot() if self._metadata else None
        self.rows = int(_noted(snapshot, "total-records") or 0) if snapshot else 0
        is_ours = self.properties.get(VERSION) == str(self.version)
        contents = self._contents_of(snapshot) if snapshot and is_ours else None
        self.state_key = _noted(snapshot, STATE) if snapshot and contents else None
        self._data_files = contents.files if contents else {}
        self.files = set(self._data_files)

    def _read(self, version: int) -> TableMetadata:
        try:
            return TableMetadataUtil.parse_raw(self.place.store.read(_key(version)).decode())
        except (ValueError, ValidationError):
            raise DataError(
                f"{self.place.url}/{_key(version)} is damaged. Delete the table's folder and publish again."
            ) from None

    def _contents_of(self, snapshot: Snapshot) -> _Contents | None:
        """None if a manifest is lost or damaged, or if the table has been moved."""
        try:
            manifests = snapshot.manifests(self._io)
            files = (entry.data_file for manifest in manifests for entry in manifest.fetch_manifest_entry(self._io))
            urls = [snapshot.manifest_list, *(manifest.manifest_path for manifest in manifests)]
            return _Contents([*map(self._io.key_of, urls)], {self._io.key_of(file.file_path): file for file in files})
        except Exception as error:  # The Avro reader has no error class of its own.
            if isinstance(error, StoreError) and not isinstance(error, Missing):
                raise
            return None

    def _versions(self) -> list[int]:
        return sorted(int(found[1]) for found in map(_METADATA.fullmatch, self.place.store.names("metadata/")) if found)

    def newest_version(self) -> int:
        return max(self._versions(), default=0)

    def file_schema(self, layout: TableLayout) -> pa.Schema:
        return schema_to_pyarrow(with_layout(self._metadata, layout, address_of(self.place)).schema())

    def commit(self, commit: Commit) -> bool:
        if self._metadata and self._metadata.format_version != 2:
            raise DataError(f"Another writer changed the format of {self.place.url}. Delete it and publish again.")
        metadata = with_layout(self._metadata and self._next(self._metadata), commit.layout, address_of(self.place))
        added = [described(file, metadata) for file in commit.added]
        removed = [file for key, file in self._data_files.items() if key not in commit.state.files]
        if not commit.follows_on:  # A snapshot with no parent, since entries for removed files would keep their bounds.
            added += [file for key, file in self._data_files.items() if key in commit.state.files]
            metadata, removed = _updated(metadata, update.RemoveSnapshotRefUpdate(ref_name="main")), []
        transaction = _Draft(metadata, self._io, commit.stem).transaction()
        transaction.set_properties(self.place.owner | {VERSION: str(self.version + 1), _LOGGED: KEPT_VERSIONS - 1})
        with transaction.update_snapshot({STATE: commit.state_key, VERSION: str(self.version + 1)}).overwrite() as new:
            new.delete_by_predicate(AlwaysTrue())  # It only says which manifests to look for the removed files in.
            for file in added:
                new.append_data_file(file)
            for file in removed:
                new.delete_data_file(file)
        metadata = _in_time_order(transaction.table_metadata)
        # Trino reads no snapshot of a table in which any partition spec is on a column that has gone.
        columns = {field.field_id for field in metadata.schema().fields}
        if any(field.source_id not in columns for spec in metadata.partition_specs for field in spec.fields):
            metadata = self._with_only(metadata, metadata.snapshots[-1:])
        for key, content in self._io.written.items():
            self.place.store.create(key, content)
        return self._create_next(metadata)

    def _next(self, metadata: TableMetadata) -> TableMetadata:
        numbered = update.SetPropertiesUpdate(updates={VERSION: str(self.version + 1)})
        url = f"{address_of(self.place)}/{_key(self.version)}"
        return update.update_table_metadata(metadata, (numbered,), metadata_location=url)

    def _create_next(self, metadata: TableMetadata) -> bool:
        return self.place.create(_key(self.version + 1), metadata.model_dump_json(exclude_none=True).encode())

    def _with_only(self, metadata: TableMetadata, kept: list[Snapshot]) -> TableMetadata:
        """Without the other snapshots, and the schemas and specs that only they use."""
        schemas = {metadata.current_schema_id, *(snapshot.schema_id for snapshot in kept)}
        manifests = (manifest for snapshot in kept for manifest in snapshot.manifests(self._io))
        specs = {metadata.default_spec_id, *(manifest.partition_spec_id for manifest in manifests)}
        old_snapshots = [snapshot.snapshot_id for snapshot in metadata.snapshots if snapshot not in kept]
        return _updated(
            metadata,
            update.RemoveSnapshotsUpdate(snapshot_ids=old_snapshots),
            update.RemovePartitionSpecsUpdate(
                spec_ids=[spec_id for spec_id in metadata.specs() if spec_id not in specs]
            ),
            update.RemoveSchemasUpdate(schema_ids=list({schema.schema_id for schema in metadata.schemas} - schemas)),
        )

    def expire(self, cutoff: datetime, at_once: bool) -> Oldest | None:
        if not self._metadata or not self.state_key:
            return None
        snapshots = sorted(self._metadata.snapshots, key=lambda snapshot: snapshot.sequence_number or 0)
        old_enough = sum(_moment(snapshot) <= cutoff for snapshot in snapshots)
        kept = snapshots[old_enough - 1 :]
        # Another writer's snapshot may use any earlier file, so nothing goes until it has expired too.
        if not old_enough or not all(_noted(snapshot, VERSION) for snapshot in kept):
            return None
        with suppress(Missing):  # A racer has cleared further.
            if old_enough > 1:
                metadata = self._with_only(self._next(self._metadata), kept)
                if not self._create_next(metadata):
                    return None
                self.version, self._metadata = self.version + 1, metadata
            if contents := self._contents_of(kept[0]):
                version = int(str(_noted(kept[0], VERSION)))
                needs = {*contents.manifests, *contents.files, str(_noted(kept[0], STATE))}
                return Oldest(
                    version, _moment(kept[0]), needs, [_key(old) for old in self._versions() if old < version]
                )
        return None

    def superseded(self) -> list[str]:
        """The newest metadata has every snapshot, so all the earlier files would take the square of the room."""
        return [*super().superseded(), *map(_key, self._versions()[:-KEPT_VERSIONS])]

    def announce(self) -> None:
        self.place.point(HINT, lambda: str(self.newest_version()).encode())

    def register(self) -> None:
        if self.place.wanted.catalog:
            from appendload.export.targets.open_table.catalog import register

            register(self.place, lambda: _key(self.newest_version()))


def _updated(metadata: TableMetadata, *changes: update.TableUpdate) -> TableMetadata:
    return update.update_table_metadata(metadata, changes)


def _in_time_order(metadata: TableMetadata) -> TableMetadata:
    """Engines refuse a table whose times fall, as they would if this machine's clock is behind the last publisher's."""
    *earlier, newest = metadata.snapshots
    logged = [snapshot.timestamp_ms for snapshot in earlier] + [entry.timestamp_ms for entry in metadata.metadata_log]
    moment = {"timestamp_ms": max([newest.timestamp_ms, *(before + 1 for before in logged)])}
    return metadata.model_copy(
        update={
            "snapshots": [*earlier, newest.model_copy(update=moment)],
            "snapshot_log": [*metadata.snapshot_log[:-1], metadata.snapshot_log[-1].model_copy(update=moment)],
            "last_updated_ms": max(moment["timestamp_ms"], metadata.last_updated_ms),
        }
    )
