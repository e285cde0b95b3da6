"""Each delivery's status, worked out by `views/statuses.sql` so that loaders and analysts cannot disagree."""

from dataclasses import dataclass, fields
from datetime import datetime

import duckdb
import pyarrow as pa

from appendload.config import Feed
from appendload.ledger.entries import FIELDS, Entry
from appendload.ledger.log import Ledger
from appendload.rule import Steps, names, scratch_cursor

_ARROW = {"bigint": pa.int64(), "varchar[]": pa.list_(pa.string())}
_SCHEMA = pa.schema({field: _ARROW.get(kind, pa.string()) for field, kind in FIELDS.items()})


@dataclass(frozen=True, slots=True)
class Delivery:
    """`contract`, `data` and `rows` are those of the load that serves it."""

    delivery: str
    file: str
    source_key: str
    modified_at: datetime
    received_at: datetime | None
    sha256: str
    raw: str
    status: str
    stale: bool
    position: int
    contract: str | None
    data: str | None
    rejects: str | None
    rows: int | None
    rejected_rows: int | None
    error: str | None
    warnings: str | None
    last_load: int
    last_mark: int

    @property
    def needs_load(self) -> bool:
        """A superseded delivery with no outcome is still loaded, since `F_versions` shows it."""
        return self.status in ("pending", "failed") or (self.status == "superseded" and self.rows is None)


def store_statuses(db: duckdb.DuckDBPyConnection, steps: Steps, entries: list[Entry], table: str) -> list[Delivery]:
    """Create `table` (temporary, unless it names a schema) from the entries. Returns its rows in delivery order."""
    db.register("_entries", pa.Table.from_pylist(entries, _SCHEMA))
    typed = ", ".join(f'"{field}"::{kind} as "{field}"' for field, kind in FIELDS.items())
    db.execute(f"create or replace temp table _ledger as select {typed} from _entries")
    db.unregister("_entries")
    statuses = steps.bind(ledger="select * from _ledger").select("statuses")
    db.execute(f"create {'' if '.' in table else 'temp'} table {table} as {statuses}; drop table _ledger")
    rows = db.execute(f"select {names(field.name for field in fields(Delivery))} from {table} order by position")
    return [Delivery(*row) for row in rows.fetchall()]


def deliveries(ledger: Ledger, feed: Feed) -> list[Delivery]:
    if not (entries := ledger.entries()):
        return []
    with scratch_cursor() as db:
        return store_statuses(db, Steps(ledger.feed_name, feed), entries, "_statuses")
