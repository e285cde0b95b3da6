"""Reads JSON Lines a block at a time: lines that are laid out alike together, and the others one by one."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats import limits
from appendload.formats.cells import Cells, trimmed
from appendload.formats.faults import Notes
from appendload.formats.header import Headers
from appendload.formats.nested.json_alike import LineLayout
from appendload.formats.nested.json_fields import BadRecord, FieldMatcher, RecordBatch
from appendload.formats.nested.json_records import parsed_line
from appendload.formats.text.dialect import too_long

FEW_LINES = 50  # Fewer are quicker one by one.
_MOST_LAYOUTS = 8
_LINES_TRIED = 20


@dataclass(frozen=True)
class _LazyRecords:
    """The lines of a batch as JSON values. Each is parsed only when it is asked for."""

    texts: pa.Array
    first_line: int
    lines: pa.Array

    def __getitem__(self, place: int) -> Any:
        line = self.lines[place].as_py()
        return parsed_line(self.texts[line - self.first_line].as_py() + "\n", line)


def line_cells(file: TextIO, headers: Headers, notes: Notes) -> Iterator[Cells]:
    matcher, waiting = FieldMatcher(headers), None
    for texts, lines in _blocks(file, limits.BATCH_CELLS // len(headers.wanted) + 1):
        if waiting:
            yield waiting
        if waiting := _cells(texts, lines, matcher):
            waiting.source = _LazyRecords(texts, lines[0].as_py(), waiting.lines)
    matcher.finish(notes)  # Before the last batch, so that a missing column is named rather than its empty cells.
    if waiting:
        yield waiting


def _blocks(file: TextIO, most: int) -> Iterator[tuple[pa.Array, pa.Array]]:
    """Lines, and their numbers."""
    first = 1
    while block := file.read(limits.BLOCK_BYTES // 2):
        block += "" if block.endswith("\n") else file.readline(limits.RECORD_BYTES + 1)
        texts = pc.split_pattern(pa.array([block.removesuffix("\n")]), "\n").values
        if len(block) > limits.RECORD_BYTES:
            place = pc.index(pc.greater_equal(pc.utf8_length(texts), limits.RECORD_BYTES), True).as_py()
            if place >= 0:
                raise too_long(first + place)
        for start in range(0, len(texts), most):
            some = texts[start : start + most]
            yield some, pa.arange(first + start, first + start + len(some))
        first += len(texts)


def _cells(texts: pa.Array, lines: pa.Array, matcher: FieldMatcher) -> Cells | None:
    parts: list[Cells] = []
    while len(texts) >= FEW_LINES and len(parts) < _MOST_LAYOUTS and (found := _first_layout(texts, lines, matcher)):
        layout, places = found
        fits = pc.match_substring_regex(texts, layout.pattern)
        parts.append(_alike(layout.values(texts.filter(fits), places), lines.filter(fits), matcher))
        texts, lines = texts.filter(pc.invert(fits)), lines.filter(pc.invert(fits))
    others = RecordBatch(matcher)
    for text, line in zip(texts.to_pylist(), lines.to_pylist(), strict=True):
        if text.strip():
            others.add(line, parsed_line(text + "\n", line))
    if others.lines:
        parts.append(others.cells())
    return _in_order(parts) if len(parts) > 1 else next(iter(parts), None)


def _first_layout(texts: pa.Array, lines: pa.Array, matcher: FieldMatcher) -> tuple[LineLayout, dict[str, int]] | None:
    """With the place of each declared column among its fields. The matcher meets fields in the order of the file."""
    for text, line in zip(texts[:_LINES_TRIED].to_pylist(), lines[:_LINES_TRIED].to_pylist(), strict=True):
        with suppress(BadRecord):
            values, places = matcher.match(line, parsed_line(text, line))
            layout = LineLayout.of(text)
            if layout and len(layout.slots) == len(values):  # A column that is itself an object makes one more.
                return layout, places
    return None


def _alike(found: dict[str, tuple[pa.Array, pa.Array]], lines: pa.Array, matcher: FieldMatcher) -> Cells:
    cells, absent = Cells({}, lines), (pa.nulls(len(lines), pa.string()), pa.repeat(False, len(lines)))
    matcher.has_good_record = True
    for name in matcher.headers.wanted:
        texts, cells.native[name] = found.get(name, absent)
        cells.values[name] = trimmed(texts)
    return cells


def _in_order(parts: list[Cells]) -> Cells:
    """Only the last part can have faults."""
    lines = pa.concat_arrays([part.lines for part in parts])
    order = pc.sort_indices(lines)
    cells = Cells({}, lines.take(order))
    for name in parts[0].values:
        cells.values[name] = pa.concat_arrays([part.values[name] for part in parts]).take(order)
        cells.native[name] = pa.concat_arrays([part.native[name] for part in parts]).take(order)
    places = pc.index_in(parts[-1].lines, cells.lines).to_pylist() if parts[-1].faults else []
    cells.faults = [fault._replace(place=places[fault.place]) for fault in parts[-1].faults]
    return cells
