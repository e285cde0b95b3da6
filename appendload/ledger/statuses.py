"""Each delivery's status, worked out by `views/core/statuses.sql` so that loaders and analysts cannot disagree."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime

import duckdb
import pyarrow as pa

from appendload.config import Feed
from appendload.ledger.entries import FIELDS
from appendload.ledger.ledger import Ledger
from appendload.rule import Steps, name, names, scratch_cursor

_ARROW = {"bigint": pa.int64(), "varchar[]": pa.list_(pa.string())}
_SCHEMA = pa.schema({field: _ARROW.get(kind, pa.string()) for field, kind in FIELDS.items()})

_NEWEST_HELD_BACK = """
select newest.file, batches.held_back
from (select file, batch from {{ ref("loaded_deliveries") }} order by position desc limit 1) as newest
join {{ ref("batches") }} on batches.batch = newest.batch
where batches.would_cover and batches.held_back is not null
"""


@dataclass(frozen=True, slots=True)
class Delivery:
    """One row of the step `statuses`. `contract`, `data` and `rows` are those of the load that serves it."""

    delivery: str
    file: str
    source_key: str
    modified_at: datetime
    received_at: datetime | None
    sha256: str
    raw: str
    status: str
    stale: bool
    corrected: bool
    needs_load: bool
    position: int
    batch: str
    contract: str | None
    data: str | None
    rejects: str | None
    rows: int | None
    rejected_rows: int | None
    error: str | None
    warnings: str | None
    last_load: int
    last_retraction: int


@dataclass(frozen=True)
class LedgerState:
    """All that the ledger alone decides."""

    steps: Steps
    """The feed's steps, with `statuses` and `batches` bound to tables."""
    deliveries: list[Delivery]
    """In delivery order."""
    held_back: str | None
    """A warning, if the newest batch would delete rows and may not."""


def table_name(schema: str, feed_name: str, step: str) -> str:
    return f"{schema}.{name(f'{feed_name}.{step}')}"


def read_state(
    db: duckdb.DuckDBPyConnection, steps: Steps, entries: Sequence[Mapping[str, object]], schema: str = "temp"
) -> LedgerState:
    """Run the steps that need only the ledger, and keep their results as tables in `schema`."""
    db.register("_entries", pa.Table.from_pylist(entries, _SCHEMA))
    typed = ", ".join(f'"{field}"::{kind} as "{field}"' for field, kind in FIELDS.items())
    db.execute(f"create or replace temp table _ledger as select {typed} from _entries")
    db.unregister("_entries")
    steps, covers = steps.bind(ledger="select * from _ledger"), steps.feed.rule.covers
    for step in ("statuses", "batches") if covers else ("statuses",):
        table = table_name(schema, steps.feed_name, step)
        db.execute(f"create or replace {'temp ' if schema == 'temp' else ''}table {table} as {steps.select(step)}")
        steps = steps.bind(**{step: f"select * from {table}"})
    db.execute("drop table _ledger")

    columns = names(field.name for field in fields(Delivery))
    rows = db.execute(f"select {columns} from ({steps.select('statuses')}) order by position").fetchall()
    held_back = None
    for file, reason in db.execute(steps.query(_NEWEST_HELD_BACK)).fetchall() if covers and rows else ():
        held_back = (
            f"the newest batch ({file}) deletes nothing, because {reason}. "
            "Rows that it leaves out stay current until a complete batch loads."
        )
    return LedgerState(steps, [Delivery(*row) for row in rows], held_back)


def state_of(ledger: Ledger, feed: Feed) -> LedgerState:
    with scratch_cursor() as db:
        return read_state(db, Steps.of(ledger.feed_name, feed), ledger.entries())


def deliveries(ledger: Ledger, feed: Feed) -> list[Delivery]:
    return state_of(ledger, feed).deliveries if ledger.entries() else []


def deliveries_if_loaded(
    feed: Feed, entries: Sequence[Mapping[str, object]], file: str, at: datetime, rows: int, **facts: object
) -> list[Delivery]:
    """The statuses that there would be if one more file, whose id is "", loaded with this many rows."""
    common = {"delivery": "", "timing": "modified", "received_at": at.isoformat()}
    copied = {"kind": "delivery", "file": file, "modified_at": at.isoformat(), "sequence": 0, **facts}
    load = {"kind": "load", "number": 1, "contract": feed.contract.hash, "rows": rows, "rejected_rows": 0}
    with scratch_cursor() as db:
        return read_state(db, Steps.of("trial", feed), [*entries, common | copied, common | load]).deliveries
