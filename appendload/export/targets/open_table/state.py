"""What a publish leaves beside its commit, so that the next one can tell what has changed."""

from collections.abc import Mapping

from pydantic import BaseModel, ValidationError

from appendload.export.targets.open_table.location import TableLocation
from appendload.export.targets.owner import Owner
from appendload.store import StoredObject


def stamp(listed: StoredObject) -> str:
    """Changes when the file is written again."""
    return f"{listed.size} {listed.etag or listed.modified.isoformat()}"


class PartitionState(BaseModel):
    rows: int = 0
    digest: int = 0
    """The sum of the rows' hashes. Another version of DuckDB may give another, which only causes a rewrite."""
    files: dict[str, str] = {}
    """Each file's key and `stamp`."""


class State(BaseModel):
    layout: str
    cursor: str | None
    partitions: dict[str, PartitionState]
    erasures: str = ""
    clean_stem: str = ""
    """Starts the file names of the first commit after those erasures."""
    owner: Owner | None = None
    """Release 2 recorded none."""

    @staticmethod
    def read(place: TableLocation, key: str | None) -> "State | None":
        """None if it is lost or damaged. Then everything is written again."""
        try:
            return State.model_validate_json((key and place.read_if_there(key)) or b"")
        except ValidationError:
            return None

    @property
    def files(self) -> set[str]:
        return {key for partition in self.partitions.values() for key in partition.files}

    def damaged(self, listing: Mapping[str, StoredObject]) -> set[str]:
        """The partitions with a file that is lost, or is not as it was written."""
        return {
            partition
            for partition, state in self.partitions.items()
            if any(key not in listing or stamp(listing[key]) != written for key, written in state.files.items())
        }
