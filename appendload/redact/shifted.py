"""Tries rows of the wrong width against the matcher, by the places of their cells."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats import Cells
from appendload.formats.cells import as_array, trimmed
from appendload.formats.faults import BadFile
from appendload.load.expressions import evaluate
from appendload.load.member_stages import as_cells
from appendload.load.values import BatchConverter
from appendload.redact.matcher import Matcher


def settled(converter: BatchConverter, like: BatchConverter) -> BatchConverter:
    """Gives each column a convention, so that no value can fail the file."""
    for name, reader in converter.readers.items():
        reader.convention.declared = like.readers[name].convention.choice or reader.convention.choices[0]
    return converter


def with_expressions(table: pa.Table, converter: BatchConverter) -> pa.Table:
    """Fills the `expr` columns of rejected rows, as far as they can be worked out."""
    for place, (name, reader) in enumerate(converter.readers.items()):
        if reader.column.expr and len(table):
            with suppress(BadFile):
                computed = as_cells(evaluate(reader.column.expr, table, name)[0])
                table = table.set_column(place, name, reader.convert(computed, as_array(table["_line"]))[0])
    return table


def matching_by_place(
    rows: Sequence[list[str]],
    places: Mapping[str, int],
    width: int,
    blank: pa.Table,
    converter: BatchConverter,
    matcher: Matcher,
) -> dict[int, pa.Table]:
    """Each matching row, typed, by its index. Cells are counted from the left, and then from the right.

    `blank` has a row for each of `rows`, with its lineage. `converter` must be `settled`.
    """
    found: dict[int, pa.Table] = {}
    for shifts in ([0] * len(rows), [len(row) - width for row in rows]):
        values = {
            name: trimmed(
                pa.array(
                    [
                        row[place + by] if 0 <= place + by < len(row) else ""
                        for row, by in zip(rows, shifts, strict=True)
                    ],
                    pa.string(),
                )
            )
            for name, place in places.items()
        }
        table = blank
        for name, column in converter.convert(Cells(values, as_array(blank["_line"])))[0].items():
            table = table.set_column(table.column_names.index(name), name, column)
        table = with_expressions(table, converter)
        for at in pc.indices_nonzero(matcher.rows(table)).to_pylist():
            found.setdefault(at, _only_matched(table.slice(at, 1), matcher))
    return found


def _only_matched(row: pa.Table, matcher: Matcher) -> pa.Table:
    """The other cells may be in the wrong columns, and a key made of them could be someone else's."""
    sure = {name for values in matcher.values if values.match(row, matcher.salt).true_count for name in values.columns}
    columns = [
        row[name] if name in sure or name[0] == "_" else pa.nulls(1, row[name].type) for name in row.column_names
    ]
    return pa.table(columns, row.schema)
