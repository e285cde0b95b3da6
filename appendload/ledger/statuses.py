"""Each delivery's status, worked out by `views/core/statuses.sql` so that loaders and analysts cannot disagree."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from functools import partial

import duckdb
import pyarrow as pa

from appendload.config import Feed
from appendload.ledger.entries import FIELDS
from appendload.ledger.entry_table import as_table
from appendload.ledger.idle_holds import possible_holds
from appendload.ledger.ledger import Ledger
from appendload.ledger.worked_out import WorkedOut
from appendload.rule import Steps, groups_of, name, names, scratch_cursor
from appendload.text import of_supplier

_NEWEST_INCOMPLETE = """
select newest.supplier, newest.file, batches.why_incomplete
from (
    select * from {{ ref("loaded_deliveries") }} qualify position = max(position) over (partition by supplier)
) as newest
join {{ ref("batches") }} on batches.batch = newest.batch
where batches.would_cover and batches.why_incomplete is not null and not batches.has_held_deletes
order by newest.supplier
"""


@dataclass(frozen=True, slots=True)
class Delivery:
    """One row of the step `statuses`. `contract`, `data` and `rows` are those of the load that serves it."""

    delivery: str
    supplier: str | None
    file: str
    path: str
    """The file, with its supplier in front if that is not there already."""
    file_id: str
    """Deliveries that share this are versions of one file."""
    source_key: str
    modified_at: datetime
    received_at: datetime | None
    sha256: str
    raw: str
    """Empty if the raw copy has been dropped."""
    status: str
    stale: bool
    corrected: bool
    needs_load: bool
    position: int
    batch: str
    contract: str | None
    data: str | None
    load_id: str | None
    spans: str | None
    expired: bool
    rejects: str | None
    rows: int | None
    rejected_rows: int | None
    error: str | None
    warnings: str | None
    last_load: int
    last_retraction: int
    replaced: bool
    hold: str | None
    """Why it is held. If it is loaded all the same, only its deletes are."""


def table_name(schema: str, label: str, step: str) -> str:
    return f"{schema}.{name(f'{label}.{step}')}"


def _create(db: duckdb.DuckDBPyConnection, table: str, rows: pa.Table, columns: str = "*") -> str:
    """Returns a SELECT of the table."""
    db.register("_rows", rows)
    db.execute(
        f"create or replace {'temp ' if table.startswith('temp.') else ''}table {table} as select {columns} from _rows"
    )
    db.unregister("_rows")
    return f"select * from {table}"


def keep_entries(db: duckdb.DuckDBPyConnection, table: str, entries: pa.Table) -> str:
    """`entries` are from `as_table`."""
    return _create(db, table, entries, ", ".join(f'"{field}"::{kind} as "{field}"' for field, kind in FIELDS.items()))


def bind_ledger(
    db: duckdb.DuckDBPyConnection,
    groups: list[Steps],
    entries: Sequence[Mapping[str, object]],
    schema: str = "temp",
    worked_out: WorkedOut | None = None,
) -> list[Steps]:
    """For each group of suppliers, run the steps that need only the ledger, and bind them to tables in `schema`."""
    once = (worked_out or WorkedOut()).once
    ledger = keep_entries(db, table_name(schema, groups[0].label, "ledger"), once("ledger", partial(as_table, entries)))
    bound, has_expired = [], once("has_expired", lambda: any(entry.get("horizon") for entry in entries))
    for group in groups:
        possible = once(("holds", group.cache_key), partial(possible_holds, group, entries))
        steps = group.given(**possible).bind(ledger=ledger)
        if has_expired:
            steps = steps.given(may_have_expired=True).materializing("stored_loads", "thinnings")
        for step in (*ledger_steps(steps.feed), *(["expiry"] if has_expired else [])):
            rows = once((step, steps.cache_key), partial(_rows_of, db, steps, step))
            steps = steps.bind(**{step: _create(db, table_name(schema, steps.label, step), rows)})
        bound.append(steps)
    return bound


def _rows_of(db: duckdb.DuckDBPyConnection, steps: Steps, step: str) -> pa.Table:
    """By way of a table, since `db.sql` would plan the long query twice."""
    db.execute(f"create or replace temp table _step as {steps.select(step)}")
    rows = db.table("_step").to_arrow_table()
    db.execute("drop table _step")
    return rows


def ledger_steps(feed: Feed) -> tuple[str, ...]:
    """The steps that are small and often read, so worth working out once."""
    return ("statuses", "batches") if feed.rule.covers else ("statuses",)


def deliveries_in(db: duckdb.DuckDBPyConnection, steps: Steps, worked_out: WorkedOut | None = None) -> list[Delivery]:
    """In delivery order. The list may be shared, so do not change it."""

    def fetch() -> list[Delivery]:
        columns = names(field.name for field in fields(Delivery))
        rows = db.execute(f"select {columns} from ({steps.select('statuses')}) order by position").fetchall()
        return [Delivery(*row) for row in rows]

    return (worked_out or WorkedOut()).once(("deliveries", steps.cache_key), fetch)


def incomplete_batches(db: duckdb.DuckDBPyConnection, groups: Iterable[Steps]) -> dict[str | None, str]:
    """A warning for each supplier whose newest batch would delete rows and may not."""
    return {
        supplier: f"{of_supplier(supplier)}the newest batch ({file}) deletes nothing, because {reason}. "
        "Rows that it leaves out stay current until a complete batch loads."
        for steps in groups
        if steps.feed.rule.covers
        for supplier, file, reason in db.execute(steps.query(_NEWEST_INCOMPLETE)).fetchall()
    }


def deliveries_and_warnings(ledger: Ledger, feed: Feed) -> tuple[list[Delivery], dict[str | None, str]]:
    """For those who have no session. Each supplier's are in delivery order. See `incomplete_batches`."""
    if not (entries := ledger.entries()):
        return [], {}
    with scratch_cursor() as db:
        worked_out = ledger.worked_out(entries)
        groups = bind_ledger(db, groups_of(ledger.feed_name, feed), entries, worked_out=worked_out)
        found = [delivery for steps in groups for delivery in deliveries_in(db, steps, worked_out)]
        return found, incomplete_batches(db, groups)


def deliveries(ledger: Ledger, feed: Feed) -> list[Delivery]:
    return deliveries_and_warnings(ledger, feed)[0]


def deliveries_if_loaded(
    feed: Feed, entries: Sequence[Mapping[str, object]], file: str, at: datetime, rows: int, **facts: object
) -> list[Delivery]:
    """The statuses that there would be if one more file, whose id is "", loaded with this many rows."""
    common = {"delivery": "", "timing": "modified", "received_at": at.isoformat()}
    copied = {"kind": "delivery", "file": file, "modified_at": at.isoformat(), "sequence": 0, **facts}
    load = {"kind": "load", "number": 1, "contract": feed.contract.hash, "rows": rows, "rejected_rows": 0}
    alone = feed.model_copy(update={"has_suppliers": False, "suppliers": {}})
    with scratch_cursor() as db:
        [steps] = bind_ledger(db, groups_of("trial", alone), [*entries, common | copied, common | load])
        return deliveries_in(db, steps)
