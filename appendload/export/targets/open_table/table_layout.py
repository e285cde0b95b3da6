"""A table's columns, partitions and row order, and the SQL that follows from them."""

import json
from collections.abc import Collection
from datetime import date
from typing import Any

import pyarrow as pa

from appendload.config import Partition
from appendload.errors import DataError, UsageError
from appendload.export.targets.open_table.column_types import converted, hashed, stored_type
from appendload.export.targets.request import Request
from appendload.query import Session
from appendload.rule import literal, name, names
from appendload.rule.engine import text_list
from appendload.text import shown, suggestion

_TIMES = ("timestamp", "timestamp with time zone")
_BY_VALUE = ("boolean", "integer", "bigint", "decimal", "varchar", "date", *_TIMES)
HASH = "_appendload_hash"


def partition_id(values: Collection[Any]) -> str:
    """A partition's values as one text. Its parts can be cast back in SQL."""
    return json.dumps([None if value is None else _text(value) for value in values])


def texts_in(partition: str) -> list[str | None]:
    return list(json.loads(partition))


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int | date) else format(value, "f")


class TableLayout:
    def __init__(self, request: Request, session: Session, format_name: str) -> None:
        self._view, self._is_feed = request.wanted.view, request.feed is not None
        with session.errors():
            relation = session.db.sql(request.query)
            self._given = dict(zip(relation.columns, relation.types, strict=True))
            self.types = {column: stored_type(column, kind, format_name) for column, kind in self._given.items()}
            self.key = [self._column(column, "key") for column in request.key]
            self.partitions = [self._partition(partition) for partition in request.wanted.partitions]
            nulls = ", ".join(f"null::{kind} as {name(column)}" for column, kind in self.types.items())
            self.schema: pa.Schema = session.db.sql(f"select {nulls}").to_arrow_table().schema
        self.value_columns = [f"_appendload_partition_{number}" for number in range(len(self.partitions))]

    def _column(self, wanted: str, setting: str) -> str:
        if found := next((column for column in self.types if column.lower() == wanted.lower()), None):
            return found
        raise UsageError(
            f"{setting} names {shown(wanted)}, which is not a column of {self._view}. "
            f"{suggestion(wanted, list(self.types))}"
        )

    def _partition(self, wanted: Partition) -> Partition:
        column = self._column(wanted.column, "partition_by")
        allowed = _BY_VALUE if not wanted.unit else _TIMES if wanted.unit == "hour" else ("date", *_TIMES)
        if self.types[column].id not in allowed:
            raise UsageError(
                f"partition_by cannot be {shown(str(wanted))}, as that column is a {self.types[column]}. "
                "Use a text, an exact number, a bool or a date, or a part of a time such as month(COLUMN)."
            )
        return Partition(column, wanted.unit)

    @property
    def signature(self) -> str:
        """Files can be kept only while this stays the same."""
        types = {column: str(kind) for column, kind in self.types.items()}
        return json.dumps([self._view, types, self.partitions, self.key])

    def digests(self, query: str) -> str:
        """A SELECT of each partition's values, its count of rows and the sum of their hashes."""
        totals = ["count(*)", f"(sum({HASH}) % {2**64})::ubigint"]
        selected = ", ".join([*self.value_columns, *totals])
        return f"select {selected} from ({self._rows(query)}) group by all having count(*) > 0"

    def rows_to_write(self, query: str, only: Collection[str] | None) -> str:
        """A SELECT of the columns, the partition's values and `HASH`, for some partitions or (with None) for all."""
        rows = self._rows(query)
        if only is not None and self.partitions:
            wanted = [texts_in(partition) for partition in only]
            ranges = [
                self._range(partition, [texts[at] for texts in wanted]) for at, partition in enumerate(self.partitions)
            ]
            rows = f"from ({self._rows(query, ' and '.join(ranges))}) as _rows where {self._is_among(wanted)}"
        return rows

    @property
    def order(self) -> str:
        """That of `rows_to_write` in the files."""
        grouped = {partition.column for partition in self.partitions if not partition.unit}
        return names([*self.value_columns, *(column for column in self.key if column not in grouped)])

    def values_at(self, batch: pa.RecordBatch, row: int) -> list[Any]:
        try:
            return [batch[column][row].as_py() for column in self.value_columns]
        except (OverflowError, ValueError):
            raise DataError(
                f"partition_by needs times in the years 1 to 9999, and {self._view} has another in "
                f"{' or '.join(shown(partition.column) for partition in self.partitions)}. "
                "Publish a view that leaves it out."
            ) from None

    def _rows(self, query: str, condition: str = "true") -> str:
        # A feed's types need no cast, and one would keep the condition from skipping files.
        typed = ", ".join(
            name(column) if self._is_feed else f"{converted(column, self._given[column], kind)} as {name(column)}"
            for column, kind in self.types.items()
        )
        values = [
            f"{self._value(partition)} as {own}"
            for partition, own in zip(self.partitions, self.value_columns, strict=True)
        ]
        # Hashed twice, since DuckDB joins columns with XOR, and sums of those can miss values that swap rows.
        digest = f"hash(hash({', '.join(hashed(column, kind) for column, kind in self.types.items())})) as {HASH}"
        return f"select *, {', '.join([*values, digest])} from (select {typed} from ({query})) where {condition}"

    def _value(self, partition: Partition) -> str:
        """For a unit of time, its first moment in UTC."""
        column = name(partition.column)
        return f"date_trunc('{partition.unit}', {column}::timestamp)" if partition.unit else column

    def _range(self, partition: Partition, texts: list[str | None]) -> str:
        """Constant bounds on the column itself let DuckDB skip files and row groups."""
        column, kind = name(partition.column), self.types[partition.column]
        inside = "false"
        if known := sorted({text for text in texts if text is not None}):
            listed = f"{text_list(known)}::{'timestamp' if partition.unit else kind}[]"
            least, greatest = f"list_min({listed})", f"list_max({listed})"
            if partition.unit:
                greatest = f"({greatest} + interval 1 {partition.unit} - interval 1 microsecond)"
            inside = f"{column} between {least}::{kind} and {greatest}::{kind}"
        return f"({inside} or {column} is null)" if None in texts else inside

    def _is_among(self, wanted: list[list[str | None]]) -> str:
        listed, same = [], []
        for at, (partition, own) in enumerate(zip(self.partitions, self.value_columns, strict=True)):
            texts = ", ".join("null" if (text := partition[at]) is None else literal(text) for partition in wanted)
            kind = "timestamp" if partition.unit else self.types[partition.column]
            listed.append(f"unnest([{texts}]::varchar[])::{kind} as {own}")
            same.append(f"_wanted.{own} is not distinct from _rows.{own}")
        return f"exists (select 1 from (select {', '.join(listed)}) as _wanted where {' and '.join(same)})"
