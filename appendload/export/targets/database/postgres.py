"""A table in PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from appendload.errors import UsageError
from appendload.export.targets.database import postgres_key
from appendload.export.targets.database.base import WAIT_SECONDS, Target, TargetKind, cannot_hold
from appendload.export.targets.database.postgres_key import oid
from appendload.rule import literal, name
from appendload.sources.database.address import DatabaseAddress
from appendload.sources.database.postgres import Postgres
from appendload.text import shown, some

_UUID = "^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"
_POSTGRES_TYPES = {
    **dict.fromkeys(["tinyint", "utinyint", "smallint"], "smallint"),
    **dict.fromkeys(["usmallint", "integer"], "integer"),
    **dict.fromkeys(["uinteger", "bigint"], "bigint"),
    **dict.fromkeys(["ubigint", "hugeint", "uhugeint"], "numeric"),
    **{same: same for same in ("boolean", "date", "uuid", "interval", "timestamp with time zone")},
    **{bare: f"{bare} without time zone" for bare in ("timestamp", "time")},
    **{"float": "real", "double": "double precision"},  # noqa: PIE800
}


class _PostgresTarget:
    def __init__(self, db: Postgres) -> None:
        self._db, self.execute, self.rows, self.stream = db, db.execute, db.rows, db.stream

    def stage(self, rows: pa.RecordBatchReader) -> None:
        # The server is asked, since its limit is in bytes of its own encoding.
        listed = f"unnest(array[{', '.join(map(literal, rows.schema.names))}]) as wanted"
        if too_long := self.rows(f"select wanted from {listed} where wanted::name::text <> wanted"):
            raise UsageError(
                f"PostgreSQL would cut short the column name {some(shown(column, 300) for (column,) in too_long)}, "
                "as its limit is 63 bytes. Nothing was published. Publish a view that gives a shorter name."
            )
        self._db.stage("_arrived", rows)

    def columns(self, table: str) -> dict[str, str]:
        found = f"from pg_attribute where attrelid = {oid(table)} and attnum > 0 and not attisdropped"
        return dict(self.rows(f"select attname::text, format_type(atttypid, atttypmod) {found}"))

    def type_for(self, duckdb_type: str) -> str:
        decimal = duckdb_type.startswith("decimal") and duckdb_type.endswith(")")
        return duckdb_type.replace("decimal", "numeric") if decimal else _POSTGRES_TYPES.get(duckdb_type, "text")

    def same(self, left: str, right: str) -> str:
        return f"array[{left}] = array[{right}]"

    def read_as(self, column: str, ours: str, theirs: str) -> str:
        if ours == "uuid" and theirs.startswith(("text", "character")):
            return "text"
        if (ours, theirs) == ("text", "uuid"):
            if self._db.refuses(f"select count({name(column)}::uuid) from _arrived"):
                odd = f"select {name(column)} from _arrived where {name(column)} !~* {literal(_UUID)} limit 1"
                raise cannot_hold(column, theirs, shown(self.rows(odd)[0][0]))
            return theirs
        if self._db.refuses(f"select null::{ours} = null::{theirs}"):
            raise cannot_hold(column, theirs, ours)
        return ours

    def comment(self, table: str) -> str:
        return str(self.rows(f"select obj_description({oid(table)}, 'pg_class')")[0][0] or "")

    def may_alter(self, table: str) -> bool:
        return bool(self.rows(f"select 1 from pg_class where oid = {oid(table)} and pg_has_role(relowner, 'usage')"))

    def seems_ours(self, table: str) -> bool:
        return self.may_alter(table) and bool(self.key_of(table))

    def retype(self, table: str, column: str, kind: str) -> None:
        change = f"alter table {table} alter {name(column)} type {kind} using"
        if self._db.refuses(f"{change} {name(column)}::{kind}"):
            self.execute(f"{change} null")

    def key_of(self, table: str) -> list[str]:
        key = postgres_key.our_key(self._db, table)
        return key.columns if key else []

    def add_key(self, table: str, key: list[str]) -> None:
        postgres_key.add_key(self._db, table, key)

    def drop_key(self, table: str) -> None:
        postgres_key.drop_key(self._db, table)

    def keep_key_usable(self, table: str) -> None:
        postgres_key.keep_key_usable(self._db, table)


@contextmanager
def _open(address: DatabaseAddress, table: str) -> Iterator[Target]:
    with Postgres.connect(address) as db:
        db.execute("set transaction isolation level read committed; set local client_min_messages = error")
        db.execute(
            f"set local lock_timeout = '{WAIT_SECONDS}s'; set local timezone = 'UTC'; set local datestyle = 'ISO'"
        )
        # By the bare name, as the table may not exist yet, and may be spelled with or without its schema.
        lock = "pg_advisory_xact_lock(hashtext('appendload'), hashtext(parts[cardinality(parts)]::name::text))"
        db.execute(f"select {lock} from parse_ident({literal(table)}) as parts")
        # Behind a pooler the session outlives us, and comes with what an earlier release left in it.
        tidy = "drop table if exists pg_temp._arrived, pg_temp._changes cascade"
        db.execute(tidy)
        yield _PostgresTarget(db)
        db.execute(tidy)


KIND = TargetKind("postgresql://user@host/name", _open)
