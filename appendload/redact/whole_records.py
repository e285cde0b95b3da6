"""The whole of each record of a batch, with the cells that are not declared."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats import Cells
from appendload.formats.cells import as_array, bytes_of
from appendload.formats.layout_seen import LayoutSeen
from appendload.formats.nested.json_records import NotJson
from appendload.formats.nested.json_stream import TimeText
from appendload.formats.rows.grid_rows import Grid
from appendload.redact.matcher import Matcher
from appendload.redact.search import has_value, may_be_in


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        for inner in value:
            yield from _leaves(inner)
    elif isinstance(value, bytes):
        yield value.decode(errors="replace")
    elif value is not None:
        yield value.text if isinstance(value, NotJson) else str(value)


def text_of(value: Any) -> str:
    """All the names and values in a nested value."""
    return " ".join(_leaves(value)).encode(errors="replace").decode()


def column_texts(column: pa.Array) -> pa.Array:
    try:
        texts = column.cast(pa.string())
        texts.validate(full=True)
        return texts
    except pa.ArrowException:
        return pa.array(map(text_of, column.to_pylist()), pa.string())


def mentions_in(columns: Sequence[pa.Array], matcher: Matcher) -> set[int]:
    """The places of the rows that have a distinctive value in one of the columns."""
    found: set[int] = set()
    for column in columns:
        if pa.types.is_temporal(column.type) or column.null_count == len(column):
            continue
        if may_be_in(bytes_of(texts := column_texts(column)), matcher):
            found.update(pc.indices_nonzero(matcher.mentions(texts)).to_pylist())
    return found


def mentioning(cells: Cells, matcher: Matcher) -> set[int]:
    """The places of the records that have a distinctive value in a cell."""
    if isinstance(cells.source, Grid):
        return mentions_in(cells.source.columns, matcher)
    if isinstance(cells.source, pa.Table):
        return mentions_in(list(map(as_array, cells.source.columns)), matcher)
    return mentions_in([pa.array(map(text_of, cells.source), pa.string())], matcher)


def mentioning_among(cells: Cells, places: Sequence[int], matcher: Matcher) -> set[int]:
    """As `mentioning`, but only for these records, and a value may be escaped or spread over several cells."""
    if not matcher.phrases or not places:
        return set()
    if isinstance(cells.source, Grid):
        texts = [" ".join(cells.source.row(place)) for place in places]
    elif isinstance(cells.source, pa.Table):
        columns = [column_texts(as_array(column)).take(places).to_pylist() for column in cells.source.columns]
        texts = list(map(text_of, zip(*columns, strict=True)))
    else:
        texts = [text_of(cells.source[place]) for place in places]
    return {place for place, text in zip(places, texts, strict=True) if has_value(text, matcher)}


def as_values(cells: Cells, seen: LayoutSeen) -> list[Any]:
    """Each record as a JSON value. A row that did not fit the header keeps its text."""
    if not isinstance(grid := cells.source, Grid):
        return list(cells.source)
    names = [
        name if name and (place in seen.places.values() or seen.names.count(name) == 1) else f"column {place + 1}"
        for place, name in enumerate(seen.names)
    ]
    native = [marks.to_pylist() for marks in grid.native or ()]
    records: list[Any] = [
        {
            name: TimeText(cell) if native and native[place][at] else cell
            for place, (name, cell) in enumerate(zip(names, row + [""] * len(names), strict=False))
        }
        for at, row in enumerate(grid.rows(len(grid.lines)))
    ]
    for fault in cells.faults:
        records[fault.place] = NotJson(",".join(grid.row(fault.place)), fault.reason)
    return records
