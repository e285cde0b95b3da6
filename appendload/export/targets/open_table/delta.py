"""A Delta table. Each commit is one file in `_delta_log/`, created only if absent."""

import json
import uuid
from datetime import datetime

import pyarrow as pa

from appendload import times
from appendload.errors import DataError
from appendload.export.targets.open_table import delta_actions
from appendload.export.targets.open_table.delta_log import LAST_CHECKPOINT, Json, Log, commit_key, last_checkpoint
from appendload.export.targets.open_table.layout import Layout
from appendload.export.targets.open_table.place import Place
from appendload.export.targets.open_table.table import STATE, Commit, Oldest, Table
from appendload.store import Missing

CHECKPOINT_EVERY = 10
_PLAIN: Json = {"minReaderVersion": 1, "minWriterVersion": 2}
_WITH_PLAIN_TIMESTAMPS: Json = {
    "minReaderVersion": 3,
    "minWriterVersion": 7,
    "readerFeatures": ["timestampNtz"],
    "writerFeatures": ["timestampNtz"],
}


class DeltaTable(Table):
    format_name = "Delta"

    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self._log = Log(place)
        self.version, self.exists = self._log.newest, self._log.newest >= 0
        self._snapshot = self._log.snapshot(self.version)
        self.properties = self._snapshot.metadata.get("configuration") or {}
        self.state_key = self._snapshot.info.get(STATE)
        self.files = set(self._snapshot.files)
        counts = (json.loads(add.get("stats") or "{}").get("numRecords", 1) for add in self._snapshot.files.values())
        self.rows = sum(counts)

    def newest_version(self) -> int:
        return Log(self.place).newest

    def file_schema(self, layout: Layout) -> pa.Schema:
        return layout.schema

    def commit(self, commit: Commit) -> bool:
        before, now = self._snapshot, int(times.now().timestamp() * 1000)
        protocol, metadata = self._protocol(commit.layout), self._metadata(commit, now)
        info = {"timestamp": now, "operation": "WRITE", "operationParameters": {"mode": "Overwrite"}}
        actions: list[Json] = [{"commitInfo": info | {"engineInfo": "appendload", STATE: commit.state_key}}]
        if protocol != before.protocol:
            actions.append({"protocol": protocol})
        if metadata != before.metadata:
            actions.append({"metaData": metadata})
        # A remove names only the path, so that none of the file's values stay in the log.
        for key in sorted(self.files - commit.state.files):
            removed = {"path": before.files[key]["path"], "deletionTimestamp": now, "dataChange": True}
            actions.append({"remove": removed})
        actions += ({"add": add} for add in self._adds(commit, metadata["partitionColumns"], now))
        content = "".join(json.dumps(action, separators=(",", ":")) + "\n" for action in actions)
        return self.place.create(commit_key(self.version + 1), content.encode())

    def _protocol(self, layout: Layout) -> Json:
        before = self._snapshot.protocol or _PLAIN
        features = {*(before.get("readerFeatures") or ()), *(before.get("writerFeatures") or ())}
        is_known = before["minWriterVersion"] in (1, 2, 7) and features <= {"timestampNtz", "appendOnly", "invariants"}
        if not is_known or self.properties.get("delta.appendOnly") == "true":
            raise DataError(
                f"Another writer turned on features of Delta in {self.place.url} that appendload does not write. "
                "Delete the table's folder and publish again."
            )
        if "timestampNtz" not in features and delta_actions.has_plain_timestamp(pa.struct(layout.schema)):
            return _WITH_PLAIN_TIMESTAMPS | {"writerFeatures": sorted({*features, "timestampNtz"})}
        return before

    def _metadata(self, commit: Commit, now: int) -> Json:
        first = {"id": str(uuid.uuid4()), "format": {"provider": "parquet", "options": {}}, "createdTime": now}
        return (self._snapshot.metadata or first) | {
            "schemaString": delta_actions.schema_text(commit.layout),
            "partitionColumns": delta_actions.partition_columns(commit.layout, commit.state.partitions),
            "configuration": self.properties | self.place.owner,
        }

    def _adds(self, commit: Commit, columns: list[str], now: int) -> list[Json]:
        """The new files, and kept ones again if the declared partition columns have changed."""
        layout, adds = commit.layout, []
        described = {
            file.key: {"path": file.key, "size": file.size, "modificationTime": now}
            | {"stats": delta_actions.statistics_text(file, layout.schema)}
            for file in commit.added
        }
        if columns != self._snapshot.metadata.get("partitionColumns"):
            described |= self._snapshot.files
        for partition, state in commit.state.partitions.items():
            own = {"partitionValues": delta_actions.partition_values(layout, partition, columns), "dataChange": True}
            adds += [described[key] | own for key in state.files if key in described]
        return adds

    def expire(self, cutoff: datetime) -> Oldest | None:
        """A checkpoint lets the oldest version be read without the commits before it."""
        log = self._log
        version = max((one for one, listed in log.commits.items() if listed.modified <= cutoff), default=None)
        if version is None or not self.state_key:
            return None
        try:
            snapshot = self._snapshot if version == self.version else log.snapshot(version)
        except Missing:  # A racer has cleared further.
            return None
        if STATE not in snapshot.info:
            return None
        earlier = [listed.key for one, listed in log.files if one < version]
        if earlier and version not in log.checkpoints:
            log.write_checkpoint(version, snapshot)
        return Oldest(version, log.commits[version].modified, {*snapshot.files, snapshot.info[STATE]}, earlier)

    def announce(self) -> None:
        checkpoints = Log(self.place).checkpoints
        if self.state_key and self.version - max(checkpoints, default=0) >= CHECKPOINT_EVERY:
            self._log.write_checkpoint(self.version, self._snapshot)
            checkpoints.append(self.version)
        if checkpoints:
            self.place.point(LAST_CHECKPOINT, lambda: last_checkpoint(self.place))
