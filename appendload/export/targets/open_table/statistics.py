"""Reads each column's bounds and count of nulls from a Parquet file's footer."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from appendload.errors import DataError
from appendload.text import shown

_INFINITY = {"date32[day]": 2**31 - 1, "timestamp[us]": 2**63 - 1, "timestamp[us, tz=UTC]": 2**63 - 1}


@dataclass(frozen=True)
class ColumnStatistics:
    nulls: int
    bounds: tuple[Any, Any] | None
    """The least and greatest value. A date is a count of days, and a time one of microseconds."""


def column_statistics(footer: pq.FileMetaData, schema: pa.Schema) -> dict[str, ColumnStatistics]:
    """For the columns that are not nested."""
    found = {}
    for number, leaf in enumerate(footer.schema):
        if leaf.name != leaf.path:
            continue
        groups = [footer.row_group(group).column(number).statistics for group in range(footer.num_row_groups)]
        if all(group is not None and group.has_null_count for group in groups):
            bounds = _bounds([group for group in groups if group.num_values], schema.field(leaf.name))
            found[leaf.name] = ColumnStatistics(sum(group.null_count for group in groups), bounds)
    return found


def refuse_infinite_times(footer: pq.FileMetaData, schema: pa.Schema) -> None:
    for column, statistics in column_statistics(footer, schema).items():
        infinity = _INFINITY.get(str(schema.field(column).type))
        if infinity and statistics.bounds and max(map(abs, statistics.bounds)) >= infinity:
            raise DataError(
                f"The column {shown(column)} has an infinite time, which other engines cannot read. "
                "Publish a view that gives null or a real time in its place."
            )


def _bounds(groups: list[Any], field: pa.Field) -> tuple[Any, Any] | None:
    # Parquet's bounds leave out NaN, so an engine that trusted them would skip rows.
    if pa.types.is_floating(field.type) or not groups or not all(group.has_min_max for group in groups):
        return None
    least = min(_value(group.min_raw, field.type) for group in groups)
    greatest = max(_value(group.max_raw, field.type) for group in groups)
    return least, greatest


def _value(raw: Any, kind: pa.DataType) -> Any:
    if pa.types.is_decimal(kind):
        unscaled = int.from_bytes(raw, "big", signed=True) if isinstance(raw, bytes) else raw
        return Decimal(f"{unscaled}e-{kind.scale}")
    return raw.decode() if pa.types.is_string(kind) else raw
