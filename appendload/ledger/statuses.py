"""Each delivery's status, worked out by `views/statuses.sql` so that loaders and analysts cannot disagree."""

from collections.abc import Callable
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
    batch: str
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


class State:
    """All that the ledger alone decides, as tables that `table` names. `steps` is bound to them."""

    def __init__(
        self, db: duckdb.DuckDBPyConnection, steps: Steps, entries: list[Entry], table: Callable[[str], str]
    ) -> None:
        db.register("_entries", pa.Table.from_pylist(entries, _SCHEMA))
        typed = ", ".join(f'"{field}"::{kind} as "{field}"' for field, kind in FIELDS.items())
        db.execute(f"create or replace temp table _ledger as select {typed} from _entries")
        db.unregister("_entries")
        self.steps = steps.bind(ledger="select * from _ledger")
        for step in ("statuses", "batches") if steps.feed.rule.covers else ("statuses",):
            lasting = "" if "." in table(step) else "temp"
            db.execute(f"create {lasting} table {table(step)} as {self.steps.select(step)}")
            self.steps = self.steps.bind(**{step: f"select * from {table(step)}"})
        db.execute("drop table _ledger")

        columns = names(field.name for field in fields(Delivery))
        rows = db.execute(f"select {columns} from {table('statuses')} order by position").fetchall()
        self.deliveries = [Delivery(*row) for row in rows]
        """In delivery order."""
        self.held_back: dict[str, str] = {}
        """Why each batch that would delete rows may not."""
        self.complete: dict[str, bool] = {}
        """The others, and whether each is a full snapshot."""
        if steps.feed.rule.covers:
            would = "true" if steps.feed.rule.window else "whole"
            batches = db.execute(f"select batch, whole, held_back from {table('batches')} where {would}").fetchall()
            self.held_back = {batch: reason for batch, _, reason in batches if reason}
            self.complete = {batch: whole for batch, whole, reason in batches if not reason}

    def newest_held_back(self) -> str | None:
        newest = next((one for one in reversed(self.deliveries) if one.status == "loaded"), None)
        if not newest or newest.batch not in self.held_back:
            return None
        return (
            f"the newest batch ({newest.file}) deletes nothing, because {self.held_back[newest.batch]}. "
            "Rows that it leaves out stay current until a complete batch loads."
        )


def state_of(ledger: Ledger, feed: Feed) -> State:
    with scratch_cursor() as db:
        return State(db, Steps(ledger.feed_name, feed), ledger.entries(), lambda step: f"_{step}")


def deliveries(ledger: Ledger, feed: Feed) -> list[Delivery]:
    return state_of(ledger, feed).deliveries if ledger.entries() else []
