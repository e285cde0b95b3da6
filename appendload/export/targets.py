"""The databases that can be published to. Each is one transaction, which no other publisher of the table overlaps."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import duckdb
import pyarrow as pa

from appendload.rule import column_types, literal, open_duckdb
from appendload.sources.database.address import Address
from appendload.sources.database.postgres import Postgres

WAIT_SECONDS = 600
_POSTGRES_TYPES = {
    **dict.fromkeys(["tinyint", "utinyint", "smallint"], "smallint"),
    **dict.fromkeys(["usmallint", "integer"], "integer"),
    **dict.fromkeys(["uinteger", "bigint"], "bigint"),
    **dict.fromkeys(["ubigint", "hugeint", "uhugeint"], "numeric"),
    **{same: same for same in ("boolean", "date", "uuid", "interval", "timestamp with time zone")},
    **{bare: f"{bare} without time zone" for bare in ("timestamp", "time")},
    **{"float": "real", "double": "double precision"},  # noqa: PIE800
}
_in_process = threading.Lock()  # DuckDB's lock on a file does not keep out this process's other threads.


class Target(Protocol):
    def execute(self, sql: str) -> None: ...
    def rows(self, sql: str) -> list[tuple[Any, ...]]: ...
    def stage(self, table: str, rows: pa.RecordBatchReader) -> None: ...

    def columns(self, table: str) -> dict[str, str]:
        """Names and types; none if there is no such table."""

    def type_for(self, duckdb_type: str) -> str: ...

    def same(self, left: str, right: str) -> str:
        """Equality in which null equals null, in a form that can be hashed."""

    def constraint(self, key: str) -> str: ...


class _PostgresTarget:
    def __init__(self, db: Postgres) -> None:
        self.execute, self.rows, self.stage = db.execute, db.rows, db.stage

    def columns(self, table: str) -> dict[str, str]:
        found = f"from pg_attribute where attrelid = to_regclass({literal(table)}) and attnum > 0 and not attisdropped"
        return dict(self.rows(f"select attname::text, format_type(atttypid, atttypmod) {found}"))

    def type_for(self, duckdb_type: str) -> str:
        decimal = duckdb_type.startswith("decimal") and duckdb_type.endswith(")")
        return duckdb_type.replace("decimal", "numeric") if decimal else _POSTGRES_TYPES.get(duckdb_type, "text")

    def same(self, left: str, right: str) -> str:
        return f"array[{left}] = array[{right}]"

    def constraint(self, key: str) -> str:
        return f", unique ({key})"


class _DuckDBTarget:
    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self._db = db

    def execute(self, sql: str) -> None:
        self._db.execute(sql)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self._db.execute(sql).fetchall()

    def stage(self, table: str, rows: pa.RecordBatchReader) -> None:
        self._db.register("_arriving", rows)
        self._db.execute(f"create temp table {table} as from _arriving")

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

    def constraint(self, key: str) -> str:
        return ""


@contextmanager
def open_target(address: Address, table: str) -> Iterator[Target]:
    if address.kind == "postgresql":
        with Postgres.connect(address) as db:
            db.execute("set transaction isolation level read committed; set local client_min_messages = error")
            db.execute(f"set local lock_timeout = '{WAIT_SECONDS}s'; set local timezone = 'UTC'")
            # By the bare name, as the table may not exist yet, and may be spelled with or without its schema.
            lock = "pg_advisory_xact_lock(hashtext('appendload'), hashtext(parts[cardinality(parts)]))"
            db.execute(f"select {lock} from parse_ident({literal(table)}) as parts")
            yield _PostgresTarget(db)
        return
    try:
        with _in_process, _open_when_free(address) as file:
            file.execute("begin")
            yield _DuckDBTarget(file)
            file.execute("commit")
    except duckdb.OperationalError as error:
        raise address.outage(error) from None
    except duckdb.Error as error:
        raise address.mistake(error) from None


def _open_when_free(address: Address) -> duckdb.DuckDBPyConnection:
    deadline = time.monotonic() + WAIT_SECONDS / 20  # A BI tool can hold the file for days.
    while True:
        try:
            return open_duckdb(address.path, storage_compatibility_version="v1.0.0")
        except duckdb.IOException as error:
            if "lock" not in str(error) or time.monotonic() > deadline:
                raise
        time.sleep(0.2)
