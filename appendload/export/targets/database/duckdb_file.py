"""A table in a DuckDB file."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from appendload.export.targets.database.base import WAIT_SECONDS, Target, TargetKind, cannot_hold
from appendload.rule import column_types, literal, name, open_duckdb
from appendload.rule.parsing import parse
from appendload.sources.database.address import DatabaseAddress
from appendload.text import shown

_in_process = threading.Lock()  # DuckDB's lock on a file does not keep out this process's other threads.


class _DuckDBTarget:
    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self._db = db

    def execute(self, sql: str) -> None:
        self._db.execute(sql)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self._db.execute(sql).fetchall()

    def stream(self, sql: str) -> pa.RecordBatchReader:
        return self._db.sql(sql).to_arrow_reader(100_000)

    def stage(self, rows: pa.RecordBatchReader) -> None:
        self._db.register("_arriving", rows)
        self._db.execute("create temp table _arrived as from _arriving")

    def columns(self, table: str) -> dict[str, str]:
        try:
            with self._db.cursor() as aside:  # An error would end the transaction.
                return {column: kind.lower() for column, kind in column_types(aside, table).items()}
        except duckdb.CatalogException:
            return {}

    def type_for(self, duckdb_type: str) -> str:
        return "varchar" if duckdb_type.startswith("enum") else duckdb_type

    def same(self, left: str, right: str) -> str:
        return f"{left} is not distinct from {right}"

    def read_as(self, column: str, ours: str, theirs: str) -> str:
        if theirs != "uuid":
            return "varchar" if (ours, theirs) == ("uuid", "varchar") else ours
        as_uuid = f"try_cast({name(column)}::varchar as uuid)"
        if bad := self.rows(
            f"select {name(column)} from _arrived where {name(column)} is not null and {as_uuid} is null limit 1"
        ):
            raise cannot_hold(column, theirs, shown(bad[0][0]))
        return theirs

    def comment(self, table: str) -> str:
        return str(self._from_catalog(table, "comment") or "")

    def may_alter(self, table: str) -> bool:
        return True

    def seems_ours(self, table: str) -> bool:
        return not self._from_catalog(table, "check_constraint_count > 0 or has_primary_key or sql like '%UNIQUE%'")

    def _from_catalog(self, table: str, value: str) -> Any:
        """The name may start with a schema, with the file's own name, or with both."""
        *above, own = parse(f"from {table}")["statements"][0]["node"]["from_table"]["qualified_name"]["path"]
        schema = literal(above[-1].lower() if above else "main")
        found = self.rows(f"""
            select {value} from duckdb_tables()
            where database_name = current_database() and lower(table_name) = lower({literal(own)})
                and (lower(schema_name) = {schema} or (lower(database_name) = {schema} and schema_name = 'main'))""")
        return found[0][0] if found else None

    def retype(self, table: str, column: str, kind: str) -> None:
        self.execute(f"alter table {table} alter {name(column)} type {kind} using try_cast({name(column)} as {kind})")

    def key_of(self, table: str) -> list[str]:
        return []

    def add_key(self, table: str, key: list[str]) -> None:
        """An index would only slow the MERGE down."""

    def drop_key(self, table: str) -> None:
        pass

    def keep_key_usable(self, table: str) -> None:
        pass


@contextmanager
def _open(address: DatabaseAddress, table: str) -> Iterator[Target]:
    try:
        with _in_process, _open_when_free(address) as file:
            file.execute("begin")
            yield _DuckDBTarget(file)
            file.execute("commit")
    except duckdb.OperationalError as error:
        raise address.outage(error) from None
    except duckdb.Error as error:
        raise address.mistake(error) from None


def _open_when_free(address: DatabaseAddress) -> duckdb.DuckDBPyConnection:
    deadline = time.monotonic() + WAIT_SECONDS / 20  # A BI tool can keep the file open for days.
    while True:
        try:
            return open_duckdb(address.path, storage_compatibility_version="v1.0.0")
        except duckdb.IOException as error:
            if "lock" not in str(error) or time.monotonic() > deadline:
                raise
        time.sleep(0.2)


KIND = TargetKind("duckdb:///path", _open)
