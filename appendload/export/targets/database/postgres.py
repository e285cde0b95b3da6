"""A table in PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager

from appendload.export.targets.database.base import WAIT_SECONDS, Target, TargetKind
from appendload.rule import literal
from appendload.sources.database.address import Address
from appendload.sources.database.postgres import Postgres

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


@contextmanager
def _open(address: Address, table: str) -> Iterator[Target]:
    with Postgres.connect(address) as db:
        db.execute("set transaction isolation level read committed; set local client_min_messages = error")
        db.execute(f"set local lock_timeout = '{WAIT_SECONDS}s'; set local timezone = 'UTC'")
        # By the bare name, as the table may not exist yet, and may be spelled with or without its schema.
        lock = "pg_advisory_xact_lock(hashtext('appendload'), hashtext(parts[cardinality(parts)]))"
        db.execute(f"select {lock} from parse_ident({literal(table)}) as parts")
        yield _PostgresTarget(db)


KIND = TargetKind("postgresql://user@host/name", _open)
