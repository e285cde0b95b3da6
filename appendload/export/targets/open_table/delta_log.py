"""A Delta table's log. delta-rs reads and writes a local copy of it, so that only our store touches the real one."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake.exceptions import DeltaError

from appendload.errors import DataError
from appendload.export.targets.open_table.location import TableLocation, scratch_folder
from appendload.store import Missing, StoredObject
from appendload.store.folder import disk_errors

FOLDER = "_delta_log/"
LAST_CHECKPOINT = FOLDER + "_last_checkpoint"
_NUMBERED = re.compile(r"_delta_log/([0-9]{20})\..+")


def commit_key(version: int) -> str:
    return f"{FOLDER}{version:020}.json"


def checkpoint_key(version: int) -> str:
    return f"{FOLDER}{version:020}.checkpoint.parquet"


class Log:
    """The log's files as they were listed when this was made."""

    def __init__(self, place: TableLocation) -> None:
        self._place, self._read = place, dict[str, bytes]()
        found = ((_NUMBERED.fullmatch(listed.key), listed) for listed in place.store.list(FOLDER, depth=2))
        self.files: list[tuple[int, StoredObject]] = [(int(name[1]), listed) for name, listed in found if name]
        self.commits = {version: listed for version, listed in self.files if listed.key == commit_key(version)}
        self.checkpoints = [version for version, listed in self.files if listed.key == checkpoint_key(version)]
        self.newest = max((version for version, _ in self.files), default=-1)

    @contextmanager
    def local_copy(self, version: int) -> Iterator[Path]:
        """A folder whose log ends at this version. Raises `Missing` if the log has a gap."""
        start = max((checkpoint for checkpoint in self.checkpoints if checkpoint <= version), default=None)
        keys = [commit_key(number) for number in range(start or 0, version + 1)]
        with scratch_folder() as folder:
            for key in keys if start is None else [checkpoint_key(start), *keys]:
                self._read[key] = self._read.get(key) or self._place.store.read(key)
                with disk_errors(folder):
                    (folder / FOLDER).mkdir(exist_ok=True)
                    (folder / key).write_bytes(self._read[key])
            try:
                yield folder
            except DeltaError as error:
                raise DataError(
                    f"The log of {self._place.url} is damaged, or another writer has changed it ({error}). "
                    "Delete the table's folder and publish again."
                ) from None

    def write_checkpoint(self, version: int) -> None:
        with self.local_copy(version) as folder:
            deltalake.DeltaTable(folder).create_checkpoint()
            self._place.store.create(checkpoint_key(version), (folder / checkpoint_key(version)).read_bytes())


def last_checkpoint(place: TableLocation) -> bytes:
    """What `_last_checkpoint` should hold now."""
    while True:
        version = max(Log(place).checkpoints)
        try:
            footer = pq.read_metadata(pa.BufferReader(place.store.read(checkpoint_key(version))))
        except Missing:  # A racer has written a later one.
            continue
        return json.dumps({"version": version, "size": footer.num_rows}).encode()
