"""Finds erased rows in the lake's own Parquet, and writes it again without them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from appendload.config import Feed
from appendload.formats.cells import as_array
from appendload.load.parquet import RowGroupWriter
from appendload.load.rejects import REJECTS_SCHEMA
from appendload.load.values import arrow_type
from appendload.redact.matcher import Matcher


def _batches(path: Path, columns: list[str] | None = None) -> Iterator[pa.Table]:
    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches(1 << 17, columns=columns, use_threads=False):
            yield pa.Table.from_batches([batch])


def _among(rows: pa.Table, records: pa.Table | None) -> pa.Array:
    """Which rows were made from these records of the raw copy."""
    if records is None or not len(records):
        return pa.repeat(False, len(rows))

    def places(table: pa.Table) -> pa.Array:
        return pc.binary_join_element_wise(
            *(as_array(table[part]).cast(pa.string()) for part in ("_row", "_line")), ":"
        )

    return pc.is_in(places(rows), places(records))


class StoredData:
    """`sources` has, for each of today's columns that the file has, the name under which it was stored."""

    def __init__(self, path: Path, sources: dict[str, str], matcher: Matcher, feed: Feed) -> None:
        self._path, self._matcher, self._feed = path, matcher, feed
        self._schema = pq.read_schema(path)
        self._sources = {today: stored for today, stored in sources.items() if stored in self._schema.names}

    def _as_today(self, rows: pa.Table) -> pa.Table:
        found = {today: rows[stored] for today, stored in self._sources.items() if stored in rows.column_names}
        for column, values in found.items():
            if values.type == pa.string():  # The column has since got a type, so that "007" is now 7.
                with suppress(pa.ArrowException):
                    found[column] = values.cast(arrow_type(self._feed.columns[column]))
        return pa.table(found | {"_row": rows["_row"], "_line": rows["_line"]})

    def _erased(self, rows: pa.Table, records: pa.Table | None) -> pa.Array:
        return pc.or_(self._matcher.rows(self._as_today(rows)), _among(rows, records))

    def matches(self, records: pa.Table | None = None) -> pa.Table:
        """The erased rows, with their keys and the columns that they were found by."""
        wanted = {
            stored for today, stored in self._sources.items() if today in (*self._matcher.columns, *self._feed.key)
        }
        batches = _batches(self._path, [*wanted, "_row", "_line"])
        found = [self._as_today(rows.filter(self._erased(rows, records))) for rows in batches]
        return pa.concat_tables(
            [table for table in found if len(table)] or [pa.table({})], promote_options="permissive"
        )

    def mentions(self) -> list[tuple[int, int]]:
        """The row and line of each row that stays although it has a distinctive value."""
        found: list[tuple[int, int]] = []
        for rows in _batches(self._path) if self._matcher.phrases else ():
            hits = pa.repeat(False, len(rows))
            for stored in self._sources.values():
                if rows[stored].type in (pa.string(), pa.int64()):
                    hits = pc.or_(hits, self._matcher.mentions(as_array(rows[stored]).cast(pa.string())))
            staying = rows.filter(pc.and_not(hits, self._erased(rows, None))).slice(0, 20)
            found += zip(staying["_row"].to_pylist(), staying["_line"].to_pylist(), strict=True)
        return found

    def write(
        self, records: pa.Table | None, kept: list[str], old_spans: Path | None, scratch: Path
    ) -> tuple[Path, int, Path | None]:
        """Returns the new data, its number of rows, and the new spans."""
        schema, count = self._schema, 0
        with_statistics = [field.name for field in schema if field.name not in ("_row", "_line", "_file")]
        with (
            RowGroupWriter(scratch / "data", schema, True, with_statistics) as data,
            RowGroupWriter(scratch / "spans", schema) as spans,
        ):
            for rows in _batches(old_spans) if old_spans else ():
                spans.write(self._without_persons_scope(rows.select(schema.names).cast(schema)))
            for rows in _batches(self._path):
                erased = self._erased(rows, records)
                data.write(rows.filter(pc.invert(erased)))
                count += len(rows) - erased.true_count
                if kept:
                    spans.write(self._without_persons_scope(self._only(rows.filter(erased), kept)))
        return data.path, count, spans.path if spans.path.exists() else None

    def _only(self, rows: pa.Table, kept: list[str]) -> pa.Table:
        stay = {self._sources.get(column) for column in kept} | {"_received_at", "_file", "_delivery"}
        blank = {field.name: pa.nulls(len(rows), field.type) for field in rows.schema if field.name not in stay}
        blank |= {"_row": pa.repeat(1, len(rows)), "_line": pa.repeat(0, len(rows))}
        return pa.table({name: blank.get(name, rows[name]) for name in rows.column_names}, rows.schema)

    def _without_persons_scope(self, spans: pa.Table) -> pa.Table:
        """A scope whose value is itself erased has no rows left to cover."""
        today = {stored: name for name, stored in self._sources.items()}
        for stored in (name for name in spans.column_names if name in today or not name.startswith("_")):
            if spans[stored].null_count < len(spans):
                matcher = self._matcher.for_kept(today.get(stored, stored))
                spans = spans.filter(pc.invert(matcher.mentions(as_array(spans[stored]).cast(pa.string()))))
        return spans

    def has_persons_scope(self, spans: Path) -> bool:
        """The rows that `expire` took leave their scope in the spans, where the data no longer shows it."""
        return any(len(self._without_persons_scope(rows)) < len(rows) for rows in _batches(spans))

    def with_value_in_scope(self) -> Iterator[pa.Table]:
        """The rows whose scope has a distinctive value, with their scopes, keys and the columns of the requests."""
        scope = [column for column in self._feed.rule.scope if column in self._sources]
        wanted = {self._sources.get(column) for column in (*scope, *self._matcher.columns, *self._feed.key)}
        for rows in _batches(self._path, [*filter(None, wanted), "_row", "_line"]) if scope else ():
            for column in scope:
                hits = self._matcher.mentions(as_array(rows[self._sources[column]]).cast(pa.string()))
                if hits.true_count:
                    yield self._as_today(rows.filter(hits))


class StoredRejects:
    def __init__(self, path: Path, matcher: Matcher, feed: Feed) -> None:
        self._path, self._matcher, self._feed = path, matcher, feed

    def erased_rows(self, records: pa.Table | None = None) -> set[int]:
        found: set[int] = set()
        for rows in _batches(self._path):
            values = [json.loads(record or "{}") for record in rows["_record"].to_pylist()]
            hits = pc.or_(_among(rows, records), self._matcher.rows(self._typed(values)))
            joined = pa.array([" ".join(filter(None, row.values())) for row in values], pa.string())
            for texts in (joined, as_array(rows["value"]), as_array(rows["reason"])):
                hits = pc.or_(hits, self._matcher.mentions(texts))
            found.update(rows["_row"].filter(hits).to_pylist())
        return found

    def _typed(self, values: list[dict[str, str | None]]) -> pa.Table:
        columns = {}
        for column in self._matcher.columns:
            columns[column] = pa.array([row.get(column) for row in values], pa.string())
            with suppress(pa.ArrowException):
                columns[column] = columns[column].cast(arrow_type(self._feed.columns[column]))
        return pa.table(columns | {"_row": pa.nulls(len(values))})

    def write(self, erased: set[int], scratch: Path) -> Path | None:
        """None if no reject is left."""
        with RowGroupWriter(scratch / "rejects", REJECTS_SCHEMA) as out:
            for rows in _batches(self._path):
                out.write(rows.filter(pc.invert(pc.is_in(rows["_row"], pa.array(erased, pa.int64())))))
        return out.path if out.path.exists() else None
