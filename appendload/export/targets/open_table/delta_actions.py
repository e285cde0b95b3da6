"""Describes a layout and its files in the terms of Delta's log."""

import json
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa
from deltalake.transaction import AddAction

from appendload.export.targets.open_table.data_files import DataFile
from appendload.export.targets.open_table.statistics import column_statistics
from appendload.export.targets.open_table.table_layout import TableLayout, texts_in

_READ_AS_NULL = ("", "__HIVE_DEFAULT_PARTITION__")
_BOUND_LENGTH = 64
_EPOCH = datetime(1970, 1, 1)


def add_action(file: DataFile, layout: TableLayout, columns: list[str], now: int) -> AddAction:
    values = _partition_values(layout, file.partition, columns)
    return AddAction(file.key, file.size, values, now, True, _statistics_text(file, layout.schema))


def partition_columns(layout: TableLayout, partitions: Collection[str]) -> list[str]:
    """The part of `partition_by` that Delta can declare without changing the table's columns or values.

    Files are split by the rest all the same, and every file has every column, so engines skip them by their bounds.
    """
    values = [texts_in(partition) for partition in partitions]
    columns = [
        partition.column
        for at, partition in enumerate(layout.partitions)
        if not partition.unit
        and layout.types[partition.column].id != "timestamp with time zone"  # Trino cannot read such a partition.
        and not any(texts[at] in _READ_AS_NULL for texts in values)
    ]
    return columns[: len(layout.schema) - 1]  # Delta needs one column that is no partition's.


def _partition_values(layout: TableLayout, partition: str, columns: list[str]) -> dict[str, str | None]:
    values = dict(zip((partition.column for partition in layout.partitions), texts_in(partition), strict=True))
    for column, text in values.items():
        if text and column in columns and pa.types.is_timestamp(layout.schema.field(column).type):
            values[column] = datetime.fromisoformat(text).isoformat(" ", "microseconds")
    return {column: values[column] for column in columns}


def _statistics_text(file: DataFile, schema: pa.Schema) -> str:
    """Put together as text, since `json` cannot write a decimal as an exact number."""
    least, greatest, by_column = [], [], column_statistics(file.footer, schema)
    for column, statistics in by_column.items():
        with suppress(OverflowError):  # A time outside the years 1 to 9999.
            if statistics.bounds and (bounds := _bounds(*statistics.bounds, schema.field(column).type)):
                least.append(f"{json.dumps(column)}:{bounds[0]}")
                greatest.append(f"{json.dumps(column)}:{bounds[1]}")
    nulls = json.dumps({column: statistics.nulls for column, statistics in by_column.items()})
    bounds_text = f'"minValues":{{{",".join(least)}}},"maxValues":{{{",".join(greatest)}}}'
    return f'{{"numRecords":{file.rows},{bounds_text},"nullCount":{nulls}}}'


def _bounds(least: Any, greatest: Any, kind: pa.DataType) -> list[str] | None:
    if isinstance(least, Decimal):
        return [format(least, "f"), format(greatest, "f")]
    if pa.types.is_date(kind):
        return [f'"{_EPOCH.date() + timedelta(days)}"' for days in (least, greatest)]
    if pa.types.is_timestamp(kind):  # Delta's bounds are in milliseconds, so they are rounded outwards.
        moments = (_EPOCH + timedelta(milliseconds=count) for count in (least // 1000, -(-greatest // 1000)))
        return [f'"{moment.isoformat("T", "milliseconds")}{"Z" if kind.tz else ""}"' for moment in moments]
    if isinstance(least, str):
        greatest = _text_above(greatest)
        return [json.dumps(least[:_BOUND_LENGTH]), json.dumps(greatest)]
    return None if isinstance(least, bytes) else [json.dumps(least), json.dumps(greatest)]


def _text_above(text: str) -> str:
    """A short text that is no less than this one."""
    last = chr(0x10FFFF)
    cut = next((at for at in range(_BOUND_LENGTH, len(text)) if text[at] < last), None)
    return text if cut is None else text[:cut] + last
