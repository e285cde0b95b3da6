"""Streams a range of a table into Parquet, from one consistent read."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from appendload import times
from appendload.config import DatabaseTable, Feed, plain_name
from appendload.config.variables import expand
from appendload.errors import StoreError, UsageError
from appendload.parallel import ahead, stop_if_asked
from appendload.rule import literal, name
from appendload.rule.parsing import without_final_semicolon
from appendload.sources.database.address import DatabaseAddress
from appendload.sources.database.postgres import Postgres
from appendload.sources.database.watermarks import CHANGES, ReadRange, WatermarkScale
from appendload.store.retrying import retried
from appendload.text import some

# PostgreSQL's other types are read as their text, which is exact.
_NATIVE = {"bool", "int2", "int4", "int8", "float4", "float8", "text", "varchar", "date", "timestamp", "timestamptz"}
_TIMES = ("date", "timestamp", "timestamptz")
_FORMS = ["postgresql://user@host/name", "mysql://user@host/name", "sqlite:///path"]
Read = tuple[datetime, pa.Schema, Iterable[pa.RecordBatch]]


@dataclass(frozen=True)
class Extracted:
    path: Path
    began: datetime
    rows: int


def extract_table(feed: Feed, folder: Path, read_range: ReadRange, target: Path) -> Extracted:
    return retried(lambda: _extract(feed, folder, read_range, target))


def _extract(feed: Feed, folder: Path, read_range: ReadRange, target: Path) -> Extracted:
    assert isinstance(feed.source.location, DatabaseTable)
    address = DatabaseAddress(feed.source.location.database, folder, _FORMS)
    query = without_final_semicolon(expand(feed.source.location.query or ""))
    relation = f"(\n{query}\n) as source" if query else expand(feed.source.location.table or "")
    read, rows = {"postgresql": _postgres, "mysql": _mysql, "sqlite": _sqlite}[address.kind], 0
    with read(address, relation, feed, read_range) as (began, schema, batches):
        texts = [field.name for field in schema if field.type == pa.string()]
        with pq.ParquetWriter(target, schema, compression="zstd", use_dictionary=texts, write_statistics=False) as out:
            for batch in batches:
                stop_if_asked()
                out.write_batch(batch)
                rows += len(batch)
    return Extracted(target, began, rows)


def _watermark(feed: Feed, columns: list[str]) -> str:
    """The database's name for the column."""
    assert feed.source.watermark
    for spelling in (feed.source.watermark, *feed.columns[feed.source.watermark].aliases):
        for column in sorted(columns, key=lambda column: column != spelling):
            if plain_name(column) == plain_name(spelling):
                return column
    raise UsageError(
        f"The source has no column {feed.source.watermark} to be the watermark. It has: {some(columns, 30)}."
    )


def _where(read_range: ReadRange, value: str, low: str, high: str) -> str:
    """No later run could tell that a row with no watermark has changed, so each one reads them all."""
    bounds = []
    if read_range.low is not None:
        bounds.append(f"{value} >= {low}")
    if read_range.high is not None:
        bounds.append(f"{value} <= {high}")
    return f" where {' and '.join(bounds)}" + (f" or {value} is null" if read_range.kind == CHANGES else "")


@contextmanager
def _postgres(address: DatabaseAddress, relation: str, feed: Feed, read_range: ReadRange) -> Iterator[Read]:
    with Postgres.connect(address) as db:
        # A snapshot from before a TRUNCATE, or a swap of tables or views, would show rows that never stood together.
        # So each statement takes its own: the one for the columns locks the tables, and a later one reads the rows.
        db.execute("set transaction isolation level read committed, read only; set local datestyle = iso")
        [(began,)] = db.rows("select clock_timestamp()")
        fields = db.stream(f"select * from {relation} limit 0").read_all().schema
        types = {field.name: (field.metadata or {}).get(b"POSTGRESQL:type", b"").decode() for field in fields}
        if len(types) < len(fields):
            raise UsageError("The source has two columns of one name. Name each column in its query.")
        casts = {"money": "::numeric::text", **dict.fromkeys(_NATIVE, "")}
        rows = f"from {relation}"
        if read_range.is_bounded:
            scale, column = WatermarkScale(feed), _watermark(feed, list(types))
            value = name(column)
            if types[column] in ("text", "varchar", "bpchar"):
                db.execute(f"set local timezone = {literal(feed.contract.timezone)}")
                value = f"nullif(trim({value}), '')::{'bigint' if scale.kind == 'int' else scale.kind}"
            ends = (end or 0 for end in (read_range.low, read_range.high))
            rows += _where(
                read_range, value, *(str(n) if scale.kind == "int" else f"'{scale.moment(n)}'" for n in ends)
            )
        endless = _with_infinity(db, [column for column, kind in types.items() if kind in _TIMES], rows)
        chosen = {
            column: "::text" if column in endless else casts.get(kind, "::text") for column, kind in types.items()
        }
        reader = db.stream(f"select {', '.join(f'{name(c)}{cast} as {name(c)}' for c, cast in chosen.items())} {rows}")
        with closing(ahead(reader)) as batches:
            yield began.astimezone(UTC), reader.schema, batches


def _with_infinity(db: Postgres, columns: list[str], rows: str) -> set[str]:
    """Arrow has no infinity, and the driver would give a time out of range. As text, a reject shows what it was."""
    if not columns:
        return set()
    [found] = db.rows(f"select {', '.join(f'bool_or(not isfinite({name(column)}))' for column in columns)} {rows}")
    return {column for column, is_endless in zip(columns, found, strict=True) if is_endless}


@contextmanager
def _mysql(address: DatabaseAddress, relation: str, feed: Feed, read_range: ReadRange) -> Iterator[Read]:
    from appendload.sources.database import mysql

    with mysql.MySql.connect(address) as db:
        types = db.types(f"(select * from {relation}) as source")
        query = f"select * from {relation}"
        if read_range.is_bounded:
            scale, column = WatermarkScale(feed), _watermark(feed, list(types))
            query += _where(read_range, *mysql.bounds(scale, column, types[column], read_range))
        schema = pa.schema([(column, pa.string()) for column in types])
        yield db.now(), schema, db.batches(query, types, schema)


@contextmanager
def _sqlite(address: DatabaseAddress, relation: str, feed: Feed, read_range: ReadRange) -> Iterator[Read]:
    """A column can hold values of any type, so all are passed on as text, for the load to judge."""
    try:
        with closing(sqlite3.connect(f"{address.path.absolute().as_uri()}?mode=ro", uri=True, timeout=30)) as db:
            db.execute("begin")
            db.execute("select count(*) from sqlite_master")  # This takes the snapshot.
            began, query = times.now(), f"select * from {relation}"
            columns = [column[0] for column in db.execute(f"{query} limit 0").description]
            if read_range.is_bounded:
                query += _sqlite_where(WatermarkScale(feed), name(_watermark(feed, columns)), read_range)
            cursor, schema = db.execute(query), pa.schema([(column, pa.string()) for column in columns])
            pages = iter(lambda: cursor.fetchmany(20_000), [])
            yield began, schema, (_text_batch(page, schema) for page in pages)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", None) in ("SQLITE_ERROR", None):
            raise address.mistake(error) from None
        raise StoreError(
            f"{address.safe_message(error)} Check that the file is there and readable, then run again."
        ) from None


def _sqlite_where(scale: WatermarkScale, column: str, read_range: ReadRange) -> str:
    low, high = read_range.low or 0, read_range.high or 0
    if scale.kind == "int":
        return _where(read_range, f"cast({column} as integer)", str(low), str(high))

    def readings(number: int) -> list[str]:
        """`julianday` takes text with no offset for UTC, where the feed takes it for local time. So allow for both."""
        moment = scale.moment(number)
        either = [moment, moment.astimezone(UTC)] if scale.kind == "timestamptz" else [moment]
        return sorted(
            str(moment.date()) if scale.kind == "date" else f"{moment.replace(tzinfo=None)}"[:23] for moment in either
        )

    return _where(
        read_range, f"julianday({column})", f"julianday('{readings(low)[0]}')", f"julianday('{readings(high)[-1]}')"
    )


def _text_batch(rows: list[tuple[object, ...]], schema: pa.Schema) -> pa.RecordBatch:
    return pa.record_batch([list(map(_text, column)) for column in zip(*rows, strict=True)], schema)


def _text(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.hex()
    return None if value is None else str(value)
