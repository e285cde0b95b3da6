"""Reads a Delta table's log, and writes its checkpoints."""

import json
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from appendload.errors import DataError
from appendload.export.targets.open_table.place import Place
from appendload.store import Missing, StoredObject

Json = dict[str, Any]
FOLDER = "_delta_log/"
LAST_CHECKPOINT = FOLDER + "_last_checkpoint"
_NUMBERED = re.compile(r"_delta_log/([0-9]{20})\..+")

_TEXT, _LONG = pa.string(), pa.int64()
_MAP, _TEXTS = pa.map_(_TEXT, _TEXT), pa.list_(_TEXT)
_ACTIONS = {
    "protocol": {
        "minReaderVersion": pa.int32(),
        "minWriterVersion": pa.int32(),
        "readerFeatures": _TEXTS,
        "writerFeatures": _TEXTS,
    },
    "metaData": {
        "id": _TEXT,
        "name": _TEXT,
        "description": _TEXT,
        "format": pa.struct({"provider": _TEXT, "options": _MAP}),
        "schemaString": _TEXT,
        "partitionColumns": _TEXTS,
        "configuration": _MAP,
        "createdTime": _LONG,
    },
    "add": {
        "path": _TEXT,
        "partitionValues": _MAP,
        "size": _LONG,
        "modificationTime": _LONG,
        "dataChange": pa.bool_(),
        "stats": _TEXT,
        "tags": _MAP,
    },
    "remove": {"path": _TEXT, "deletionTimestamp": _LONG, "dataChange": pa.bool_()},
    "txn": {"appId": _TEXT, "version": _LONG, "lastUpdated": _LONG},
}
_CHECKPOINT = pa.schema({action: pa.struct(fields) for action, fields in _ACTIONS.items()})


def commit_key(version: int) -> str:
    return f"{FOLDER}{version:020}.json"


def checkpoint_key(version: int) -> str:
    return f"{FOLDER}{version:020}.checkpoint.parquet"


@dataclass
class Snapshot:
    protocol: Json = field(default_factory=dict)
    metadata: Json = field(default_factory=dict)
    files: dict[str, Json] = field(default_factory=dict)
    """Each file's `add` action, by key."""
    info: Json = field(default_factory=dict)
    """The `commitInfo` of this version."""

    def apply(self, actions: list[Json]) -> None:
        self.info = {}
        for action in actions:
            self.protocol = action.get("protocol") or self.protocol
            self.metadata = action.get("metaData") or self.metadata
            self.info = action.get("commitInfo") or self.info
            if removed := action.get("remove"):
                self.files.pop(unquote(removed["path"]), None)
        # After the removes, since one commit may remove a file and add it again.
        self.files |= {unquote(action["add"]["path"]): action["add"] for action in actions if action.get("add")}


class Log:
    """The log's files as they were listed when this was made."""

    def __init__(self, place: Place) -> None:
        self._place = place
        found = ((_NUMBERED.fullmatch(listed.key), listed) for listed in place.store.list(FOLDER, depth=2))
        self.files: list[tuple[int, StoredObject]] = [(int(name[1]), listed) for name, listed in found if name]
        self.commits = {version: listed for version, listed in self.files if listed.key == commit_key(version)}
        self.checkpoints = [version for version, listed in self.files if listed.key == checkpoint_key(version)]
        self.newest = max((version for version, _ in self.files), default=-1)

    def snapshot(self, version: int) -> Snapshot:
        """Raises `Missing` if the log has a gap."""
        snapshot = Snapshot()
        start = max((one for one in self.checkpoints if one <= version), default=None)
        keys = [commit_key(one) for one in range(0 if start is None else min(start + 1, version), version + 1)]
        for key in keys if start is None else [checkpoint_key(start), *keys]:
            content = self._place.store.read(key)
            try:
                snapshot.apply(_actions(key, content))
            except (ValueError, OSError, KeyError, AttributeError, TypeError):
                raise DataError(
                    f"{self._place.url}/{key} is damaged. Delete the table's folder and publish again."
                ) from None
        return snapshot

    def write_checkpoint(self, version: int, snapshot: Snapshot) -> None:
        """It lists no removed files. Those matter only to a vacuum, and clearing does that work."""
        actions = [{"protocol": snapshot.protocol}, {"metaData": snapshot.metadata}]
        actions += [{"add": add | {"dataChange": False}} for add in snapshot.files.values()]
        content = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pylist(actions, _CHECKPOINT), content, store_schema=False)
        self._place.store.create(checkpoint_key(version), content.getvalue().to_pybytes())


def _actions(key: str, content: bytes) -> list[Json]:
    if key.endswith(".json"):
        return [json.loads(line) for line in content.splitlines() if line.strip()]
    rows = pq.ParquetFile(pa.BufferReader(content)).read(["protocol", "metaData", "add"])
    return [
        {action: {name: value for name, value in fields.items() if value is not None}}
        for row in rows.to_pylist(maps_as_pydicts="strict")
        for action, fields in row.items()
        if fields
    ]


def last_checkpoint(place: Place) -> bytes:
    """What `_last_checkpoint` should hold now."""
    while True:
        version = max(Log(place).checkpoints)
        try:
            footer = pq.read_metadata(pa.BufferReader(place.store.read(checkpoint_key(version))))
        except Missing:  # A racer has written a later one.
            continue
        return json.dumps({"version": version, "size": footer.num_rows}).encode()
