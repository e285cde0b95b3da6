"""What the shared steps need of a table format."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar

import pyarrow as pa

from appendload.export.targets.open_table.data_files import DataFile
from appendload.export.targets.open_table.location import TableLocation, version_in
from appendload.export.targets.open_table.state import State
from appendload.export.targets.open_table.table_layout import TableLayout

STATE = "appendload.state"
KEPT_VERSIONS = 10
"""Of the files that describe the whole table. A slow reader or racer may still be at one of them."""


class VersionTaken(Exception):
    """Another publisher took the next version."""


@dataclass(frozen=True)
class Commit:
    """The next version. It has the files in `state`, of which those in `added` are new."""

    stem: str
    layout: TableLayout
    state: State
    added: list[DataFile]
    follows_on: bool
    """Whether readers may follow the changes from the version before. If not, it must quote none of that one's rows."""

    @property
    def state_key(self) -> str:
        return f"_appendload/{self.stem}.json"


@dataclass(frozen=True)
class Oldest:
    """The oldest version that stays readable."""

    version: int
    committed_at: datetime
    needs: set[str]
    earlier_metadata: list[str]


class Table(ABC):
    """A table's newest version at the time when this was made. Making it raises `Missing` if a racer clears that."""

    format_name: ClassVar[str]
    exists: bool
    version: int
    """Before the first commit, one less than the first version."""
    properties: dict[str, str]
    rows: int
    files: set[str]
    state_key: str | None
    """None if another writer made this version."""

    def __init__(self, place: TableLocation) -> None:
        self.place = place

    @abstractmethod
    def newest_version(self) -> int:
        """As the store has it now."""

    @abstractmethod
    def file_schema(self, layout: TableLayout) -> pa.Schema:
        """What the next version's Parquet files are written with."""

    def can_keep_files(self, layout: TableLayout, new_partitions: Collection[str]) -> bool:
        """Whether these partitions can be written beside the files that are there, in a layout that is unchanged."""
        return True

    @abstractmethod
    def commit(self, commit: Commit) -> bool:
        """Create the next version. False if it was taken."""

    @abstractmethod
    def expire(self, cutoff: datetime, at_once: bool) -> Oldest | None:
        """Stop depending on versions that were replaced by `cutoff`. None if nothing can be deleted yet."""

    def superseded(self) -> list[str]:
        """Files that no snapshot needs, however long it is kept."""
        states = sorted(
            (version_in(key) or 0, key)
            for key in (f"_appendload/{name}" for name in self.place.store.names("_appendload/"))
        )
        return [key for version, key in states[:-KEPT_VERSIONS] if 0 < version < self.version and key != self.state_key]

    @abstractmethod
    def announce(self) -> None:
        """Point readers at the newest version. It also finishes what a killed publisher left undone."""

    def register(self) -> None:  # noqa: B027 (only Iceberg has catalogs)
        """Point the catalog at the newest version, if there is one."""
