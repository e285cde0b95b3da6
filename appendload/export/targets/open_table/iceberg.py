"""An Iceberg table of format 2 that needs no catalog: `metadata/vN.metadata.json` and `version-hint.text`."""

import json
import re
import secrets
import uuid
from datetime import UTC, datetime
from itertools import pairwise

import pyarrow as pa
from pyiceberg.exceptions import ValidationError
from pyiceberg.table.metadata import TableMetadataUtil

from appendload import times
from appendload.errors import DataError
from appendload.export.targets.open_table.iceberg_manifests import Contents, location_of, read_contents, write_manifests
from appendload.export.targets.open_table.iceberg_schema import Json, current_schema, with_field_ids, with_layout
from appendload.export.targets.open_table.layout import Layout
from appendload.export.targets.open_table.place import Place
from appendload.export.targets.open_table.table import STATE, Commit, Oldest, Table
from appendload.store import Missing

HINT = "metadata/version-hint.text"
VERSION = "appendload.version"
_SPEC = "appendload.spec-id"
_METADATA = re.compile(r"v([0-9]+)\.metadata\.json")


def _key(version: int) -> str:
    return f"metadata/v{version}.metadata.json"


def _version_at(url: str) -> int:
    return int(found[1]) if (found := _METADATA.fullmatch(url.rpartition("/")[2])) else 0


def _moment(snapshot: Json) -> datetime:
    return datetime.fromtimestamp(snapshot["timestamp-ms"] / 1000, UTC)


def _empty() -> Json:
    return {
        "format-version": 2,
        "table-uuid": str(uuid.uuid4()),
        "last-sequence-number": 0,
        "last-updated-ms": 0,
        "last-column-id": 0,
        "last-partition-id": 999,
        "schemas": [],
        "partition-specs": [],
        "sort-orders": [{"order-id": 0, "fields": []}],
        "default-sort-order-id": 0,
    }


class IcebergTable(Table):
    format_name = "Iceberg"

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self.version = self.newest_version()
        self.exists = self.version > 0
        absent: Json = {"properties": {}, "snapshots": [], "snapshot-log": [], "metadata-log": []}
        self._metadata = absent | (self._read(self.version) if self.exists else _empty())
        self.properties = self._metadata["properties"]
        current = self._metadata.get("current-snapshot-id")
        self._snapshot: Json = next((one for one in self._metadata["snapshots"] if one["snapshot-id"] == current), {})
        self.rows = int(self._snapshot.get("summary", {}).get("total-records", 0))
        contents = read_contents(place, self._snapshot) if self.properties.get(VERSION) == str(self.version) else None
        self.state_key = self._snapshot["summary"].get(STATE) if contents else None
        self._contents = contents or Contents([], {})
        self.files = set(self._contents.entries)

    def _read(self, version: int) -> Json:
        content = self.place.store.read(_key(version))
        try:
            TableMetadataUtil.parse_raw(content.decode())
            return dict(json.loads(content))
        except (ValueError, ValidationError):
            raise DataError(
                f"{self.place.url}/{_key(version)} is damaged. Delete the table's folder and publish again."
            ) from None

    def _versions(self) -> list[int]:
        return sorted(filter(None, map(_version_at, self.place.store.names("metadata/"))))

    def newest_version(self) -> int:
        return max(self._versions(), default=0)

    def file_schema(self, layout: Layout) -> pa.Schema:
        return with_field_ids(layout.schema, current_schema(with_layout(self._metadata, layout))["fields"])

    def commit(self, commit: Commit) -> bool:
        if self._metadata["format-version"] != 2:
            raise DataError(f"Another writer changed the format of {self.place.url}. Delete it and publish again.")
        metadata = self._next(with_layout(self._metadata, commit.layout))
        number, moment = secrets.randbits(63), metadata["last-updated-ms"]
        snapshot = {
            "snapshot-id": number,
            **({"parent-snapshot-id": self._snapshot["snapshot-id"]} if self._snapshot else {}),
            "sequence-number": metadata["last-sequence-number"] + 1,
            "timestamp-ms": moment,
            "schema-id": metadata["current-schema-id"],
            "summary": self._summary(commit) | {_SPEC: str(metadata["default-spec-id"])},
        }
        snapshot["manifest-list"] = write_manifests(self.place, metadata, snapshot, commit, self._contents)
        metadata |= {
            "last-sequence-number": snapshot["sequence-number"],
            "current-snapshot-id": number,
            "refs": {"main": {"snapshot-id": number, "type": "branch"}},
            "snapshots": [*metadata["snapshots"], snapshot],
            "snapshot-log": [*metadata["snapshot-log"], {"snapshot-id": number, "timestamp-ms": moment}],
            "sort-orders": _empty()["sort-orders"],
            "default-sort-order-id": 0,
        }
        return self.place.create(_key(self.version + 1), json.dumps(metadata).encode())

    def _summary(self, commit: Commit) -> dict[str, str]:
        files = commit.state.files
        kept = [entry.data_file for key, entry in self._contents.entries.items() if key in files]
        summary = {
            "operation": "overwrite" if self.exists else "append",
            "added-data-files": len(commit.added),
            "added-records": sum(file.rows for file in commit.added),
            "total-data-files": len(files),
            "total-records": sum(partition.rows for partition in commit.state.partitions.values()),
            "total-files-size": sum(one.file_size_in_bytes for one in kept) + sum(one.size for one in commit.added),
            **dict.fromkeys(("total-delete-files", "total-position-deletes", "total-equality-deletes"), 0),
            STATE: commit.state_key,
            VERSION: self.version + 1,
        }
        return {name: str(value) for name, value in summary.items()}

    def _next(self, metadata: Json) -> Json:
        """What changes in every version. Times must rise, whatever this machine's clock says."""
        location, before = location_of(self.place), metadata["last-updated-ms"]
        replaced = [{"metadata-file": f"{location}/{_key(self.version)}", "timestamp-ms": before}] * self.exists
        return metadata | {
            "location": location,
            "last-updated-ms": max(int(times.now().timestamp() * 1000), before + 1),
            "properties": metadata["properties"] | self.place.owner | {VERSION: str(self.version + 1)},
            "metadata-log": [*metadata["metadata-log"], *replaced],
        }

    def expire(self, cutoff: datetime) -> Oldest | None:
        if not self.state_key:
            return None
        snapshots = sorted(self._metadata["snapshots"], key=lambda one: one["sequence-number"])
        expired = sum(_moment(following) <= cutoff for _, following in pairwise(snapshots))
        kept = snapshots[expired:]
        # Another writer's snapshot may use any earlier file, so nothing goes until it has expired too.
        if any(VERSION not in one["summary"] for one in kept):
            return None
        version = int(kept[0]["summary"][VERSION])
        if expired and not self._keep_only(kept, version):
            return None
        contents = self._contents if kept[0] is self._snapshot else read_contents(self.place, kept[0])
        if not contents:
            return None
        needs = {*contents.manifests, *contents.entries, kept[0]["summary"][STATE]}
        return Oldest(version, _moment(kept[0]), needs, [_key(old) for old in self._versions() if old < version])

    def _keep_only(self, snapshots: list[Json], oldest: int) -> bool:
        """Commit a version without the other snapshots. It adds none."""
        metadata = self._next(self._metadata)
        numbers, schemas = ({one[name] for one in snapshots} for name in ("snapshot-id", "schema-id"))
        specs = {int(one["summary"][_SPEC]) for one in snapshots}
        metadata |= {
            "snapshots": snapshots,
            "snapshot-log": [one for one in metadata["snapshot-log"] if one["snapshot-id"] in numbers],
            "metadata-log": [one for one in metadata["metadata-log"] if _version_at(one["metadata-file"]) >= oldest],
            "schemas": [one for one in metadata["schemas"] if one["schema-id"] in schemas],
            "partition-specs": [one for one in metadata["partition-specs"] if one["spec-id"] in specs],
            "statistics": [one for one in metadata.get("statistics", ()) if one["snapshot-id"] in numbers],
        }
        try:
            if not self.place.create(_key(self.version + 1), json.dumps(metadata).encode()):
                return False
        except Missing:
            return False
        self.version, self._metadata = self.version + 1, metadata
        return True

    def announce(self) -> None:
        self.place.point(HINT, lambda: str(self.newest_version()).encode())
        if self.place.wanted.catalog:
            from appendload.export.targets.open_table.catalog import register

            register(self.place, lambda: _key(self.newest_version()))
