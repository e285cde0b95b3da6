"""What every reader yields, so that all formats share one typing and validation path."""

from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from appendload.load.faults import Fault

NO_TEXT = pa.scalar(None, pa.string())


@dataclass
class Cells:
    """A batch of records. One that could not be split into columns keeps its place, with nulls and a fault."""

    values: dict[str, pa.Array]
    """Per declared column that the file has: trimmed text with null for empty, or the file's own typed values."""
    lines: pa.Array
    faults: list[Fault] = field(default_factory=list)
    native: dict[str, pa.Array] = field(default_factory=dict)
    """Marks text that stands for a real number or date in the file, and so follows no local convention."""


def trimmed(texts: pa.Array) -> pa.Array:
    short = pc.utf8_trim_whitespace(texts)
    if pc.min(pc.binary_length(short)).as_py() != 0:
        return short
    return pc.if_else(pc.equal(short, ""), NO_TEXT, short)


def whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
