"""What a file holds, as text columns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats.faults import Notes

SAMPLE_ROWS = 200_000


@dataclass(eq=False)
class Sample:
    file: str
    path: Path
    texts: dict[str, pa.Array] = field(default_factory=dict)  # By header.
    native: dict[str, pa.Array] = field(default_factory=dict)
    notes: Notes = field(default_factory=Notes)
    read: dict[str, Any] = field(default_factory=dict)
    """The `read` settings that it was read with: the user's, and those that it turned out to need."""
    asked: dict[str, str] = field(default_factory=dict)
    """For each setting that it turned out to need, the reader's message."""
    truncated: bool = False
    short_rows: int = 0
    """How many records were padded."""
    bad_rows: int = 0
    """How many rows could not be split into columns. They are not in `texts`."""
    is_cut: bool = False
    """Whether its last row is one of those, as in a file that was cut off."""
    trailer: list[str] = field(default_factory=list)
    """The lines under the last record."""
    left_out: list[str] = field(default_factory=list)
    """Phrases for the columns that have values, but cannot be declared."""
    conventions: dict[str, str] = field(default_factory=dict)
    """The `date_order` and `decimal` that its supplier's files show."""

    @property
    def rows(self) -> int:
        return len(next(iter(self.texts.values())))

    @property
    def delimiter(self) -> str:
        """`read.footer` sees a sheet's cells joined by commas."""
        return str(self.notes.detected.get("delimiter") or ",")

    def drop_rows(self, places: set[int]) -> None:
        if places:
            kept = all_but(places, self.rows)
            for columns in (self.texts, self.native):
                columns.update({header: values.filter(kept) for header, values in columns.items()})


def all_but(places: set[int], count: int) -> pa.Array:
    """A mask over `count` rows that is false at `places`."""
    return pc.invert(pc.is_in(pa.arange(0, count), pa.array(list(places), pa.int64())))
