"""A Delta table. Each commit is one file in `_delta_log/`, which delta-rs writes and we create only if absent."""

import json
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import deltalake
import pyarrow as pa
from deltalake.transaction import (
    AddAction,
    CommitProperties,
    PostCommitHookProperties,
    RemoveAction,
    create_table_with_add_actions,
)

from appendload import times
from appendload.errors import DataError
from appendload.export.targets.open_table.delta_actions import add_action, partition_columns
from appendload.export.targets.open_table.delta_log import LAST_CHECKPOINT, Log, commit_key, last_checkpoint
from appendload.export.targets.open_table.location import TableLocation
from appendload.export.targets.open_table.table import STATE, Commit, Oldest, Table
from appendload.export.targets.open_table.table_layout import TableLayout
from appendload.store import Missing

CHECKPOINT_EVERY = 10
LOG_IS_KEPT = timedelta(days=30)
"""As is usual in Delta. Snowflake and streaming readers follow the commits one by one."""
_KNOWN_FEATURES = {"timestampNtz", "appendOnly", "invariants"}


class _Version:
    """What delta-rs reads from the log."""

    def __init__(self, log: Log, version: int) -> None:
        with log.local_copy(version) as folder:
            table = deltalake.DeltaTable(folder)
            self.metadata, self.protocol, self.schema = table.metadata(), table.protocol(), table.schema()
            self.info: dict[str, Any] = next(iter(table.history(1)), {})
            files = pa.table(table.get_add_actions()).select(["path", "num_records"]).to_pylist()
        self.rows_by_file = {unquote(file["path"]): file["num_records"] or 1 for file in files}

    @property
    def has_unknown_features(self) -> bool:
        features = {*(self.protocol.reader_features or ()), *(self.protocol.writer_features or ())}
        is_known = self.protocol.min_writer_version in (1, 2, 7) and features <= _KNOWN_FEATURES
        return not is_known or self.metadata.configuration.get("delta.appendOnly") == "true"


class DeltaTable(Table):
    format_name = "Delta"

    def __init__(self, place: TableLocation) -> None:
        super().__init__(place)
        self._log = Log(place)
        self.version, self.exists = self._log.newest, self._log.newest >= 0
        self._current = current = _Version(self._log, self.version) if self.exists else None
        self.properties = current.metadata.configuration | current.info if current else {}
        self.state_key = current.info.get(STATE) if current else None
        self.files = set(current.rows_by_file if current else ())
        self.rows = sum(current.rows_by_file.values()) if current else 0

    def newest_version(self) -> int:
        return Log(self.place).newest

    def file_schema(self, layout: TableLayout) -> pa.Schema:
        return layout.schema

    def can_keep_files(self, layout: TableLayout, new_partitions: Collection[str]) -> bool:
        declared = self._current.metadata.partition_columns if self._current else []
        return set(declared) <= set(partition_columns(layout, new_partitions))

    def commit(self, commit: Commit) -> bool:
        current, now = self._current, int(times.now().timestamp() * 1000)
        if current and current.has_unknown_features:
            raise DataError(
                f"Another writer turned on features of Delta in {self.place.url} that appendload does not write. "
                "Delete the table's folder and publish again."
            )
        schema = deltalake.Schema.from_arrow(commit.layout.schema)
        columns = partition_columns(commit.layout, commit.state.partitions)
        if current and self.files & commit.state.files:
            columns = current.metadata.partition_columns
        adds: list[AddAction] = [add_action(file, commit.layout, columns, now) for file in commit.added]
        options: dict[str, Any] = {
            "partition_by": columns,
            "commit_properties": CommitProperties({STATE: commit.state_key} | self.place.owner, max_commit_retries=0),
            "post_commithook_properties": PostCommitHookProperties(False, False),
        }
        with self._log.local_copy(self.version) as folder:
            if current and (current.schema, current.metadata.partition_columns) == (schema, columns):
                removes = [RemoveAction(key, True, now) for key in sorted(self.files - commit.state.files)]
                deltalake.DeltaTable(folder).create_write_transaction([*removes, *adds], "append", schema, **options)
            else:
                create_table_with_add_actions(str(folder), schema, adds, "overwrite" if current else "error", **options)
            content = "".join(self._amended(folder / commit_key(self.version + 1)))
        return self.place.create(commit_key(self.version + 1), content.encode())

    def _amended(self, written: Path) -> Iterator[str]:
        """delta-rs changes a table's columns by replacing the table. It has to stay the same one, with its owner."""
        current = self._current
        for action in map(json.loads, written.read_text(encoding="utf-8").splitlines()):
            if info := action.get("commitInfo"):  # The parameters name the local copy.
                info["operationParameters"] = {"mode": "Overwrite"}
            if metadata := action.get("metaData"):
                metadata["configuration"] = (current.metadata.configuration if current else {}) | self.place.owner
                metadata["id"] = current.metadata.id if current else metadata["id"]
            if removed := action.get("remove"):  # None of the file's values may stay in the log.
                action["remove"] = {field: removed[field] for field in ("path", "deletionTimestamp", "dataChange")}
            writer = action.get("protocol", {}).get("minWriterVersion")
            if not (writer and current and writer < current.protocol.min_writer_version):
                yield json.dumps(action, separators=(",", ":")) + "\n"

    def expire(self, cutoff: datetime, at_once: bool) -> Oldest | None:
        """A checkpoint lets the oldest version be read without the commits before it."""
        log = self._log
        version = max((number for number, listed in log.commits.items() if listed.modified <= cutoff), default=None)
        if version is None or not self._current or not self.state_key:
            return None
        earlier = [listed for number, listed in log.files if number < version]
        try:
            oldest = self._current if version == self.version else _Version(log, version)
            if STATE not in oldest.info:
                return None
            if earlier and version not in log.checkpoints:
                log.write_checkpoint(version)
        except Missing:  # A racer has cleared further.
            return None
        last_read = times.now() - LOG_IS_KEPT
        unread = {listed.key for listed in log.commits.values() if listed.modified > last_read and not at_once}
        doomed = [listed.key for listed in earlier if listed.key not in unread]
        return Oldest(version, log.commits[version].modified, {*oldest.rows_by_file, oldest.info[STATE]}, doomed)

    def announce(self) -> None:
        checkpoints = Log(self.place).checkpoints
        if self.state_key and self.version - max(checkpoints, default=0) >= CHECKPOINT_EVERY:
            self._log.write_checkpoint(self.version)
            checkpoints.append(self.version)
        if checkpoints:
            self.place.point(LAST_CHECKPOINT, lambda: last_checkpoint(self.place))
