"""What every reader yields, so that all formats share one typing and validation path."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats.faults import Fault
from appendload.refusal import Fix

NULL_TEXT = pa.scalar(None, pa.string())


@dataclass
class Cells:
    """A batch of records. One that could not be split into columns keeps its place, with nulls and a fault."""

    values: dict[str, pa.Array]
    """Per declared column that the file has: trimmed text with null for empty, or the file's own typed values."""
    lines: pa.Array
    faults: list[Fault] = field(default_factory=list)
    native: dict[str, pa.Array] = field(default_factory=dict)
    """Marks text that stands for a real number or date in the file, and so follows no local convention."""
    sheet: str | None = None
    source: Any = None
    """The whole records: a `Grid`, an Arrow table, or a sequence of JSON values."""
    hints: dict[int, Fix] = field(default_factory=dict)
    """By line, the setting that leaves out a bad row which may be no record at all."""

    def with_hints(self, faults: list[Fault]) -> list[Fault]:
        hints = (self.hints.get(self.lines[fault.place].as_py()) for fault in faults) if self.hints else ()
        hinted = zip(faults, hints, strict=False)
        return [fault._replace(fixes=(hint,)) if hint else fault for fault, hint in hinted] or faults


def bytes_of(texts: pa.Array) -> pa.Buffer:
    """The bytes of all the texts, one after another."""
    offsets = memoryview(texts.buffers()[1]).cast("i")
    return texts.buffers()[2][offsets[texts.offset] : offsets[texts.offset + len(texts)]]


def as_int8(data: pa.Buffer | bytes) -> pa.Array:
    """Bytes as an array that Arrow can scan without the GIL. Those beyond ASCII are negative."""
    return pa.Array.from_buffers(pa.int8(), len(data), [None, pa.py_buffer(data)])


def trimmed(texts: pa.Array, none_empty: bool = False) -> pa.Array:
    """The texts without surrounding white space, and null where empty. `none_empty` promises that none is ""."""
    if none_empty and (pc.min(as_int8(bytes_of(texts))).as_py() or 0) > ord(" "):
        return texts
    short = pc.utf8_trim_whitespace(texts)
    if pc.min(pc.binary_length(short)).as_py() != 0:
        return short
    return pc.if_else(pc.equal(short, ""), NULL_TEXT, short)


def sliced(texts: pa.Array, start: int, stop: int | None) -> pa.Array:
    """Each text from one byte up to another, as Python would slice it."""
    if not start and stop is None:
        return texts
    return pc.binary_slice(texts.view(pa.binary()), start, 2**31 - 1 if stop is None else stop).view(pa.string())


def exactly(text: str) -> str:
    """A pattern for Arrow that matches just this text."""
    return "".join(rf"\x{{{ord(letter):x}}}" for letter in text)


def as_array(column: pa.ChunkedArray) -> pa.Array:
    """The column as one array, without a copy if it has one chunk."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
