"""Tells whether a feed's rows, as its ledger stands, need some that have expired.

`expire` takes a row from a load only if another load's row outranks it, and records that load. While the outranking
loads count, nothing is missing. If one stops counting, its own rows show whether others have taken their place.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import duckdb

from appendload import times
from appendload.errors import raise_if_out_of_memory
from appendload.query.checkpoints import plain_rule
from appendload.query.feed_queries import FeedQueries
from appendload.query.group import Group
from appendload.rule import Steps, literal, union_of

_ONLY_ROWS_CAN_TELL = ("outranking load gone", "outranking load reloaded")


@dataclass(frozen=True)
class StoredLoad:
    """One row of the step `stored_loads`."""

    delivery: str
    load_id: str
    contract: str
    data: str
    stored_rows: int
    supplier: str | None
    file: str
    file_id: str
    position: int
    received_at: datetime | None
    status: str
    serves: bool
    counts: bool


@dataclass(frozen=True)
class Need:
    """A delivery whose expired rows may be needed, and the load that no longer outranks them, if that is the cause."""

    delivery: str
    file: str
    supplier: str | None
    outranking_load: StoredLoad | None

    @property
    def cause(self) -> tuple[str, str | None]:
        return self.delivery, self.outranking_load.load_id if self.outranking_load else None


def horizon_in(queries: FeedQueries | Group) -> datetime | None:
    """The moment before which history has expired."""
    recorded = [str(horizon) for entry in queries.entries if (horizon := entry.get("horizon"))]
    return datetime.fromisoformat(max(recorded)) if recorded else None


def stored_loads(group: Group) -> list[StoredLoad]:
    rows = group.db.sql(group.steps.select("stored_loads")).to_arrow_table().to_pylist()
    return [StoredLoad(**row) for row in rows]


def at_horizon(group: Group, horizon: datetime) -> Steps:
    """The plain rule as of the horizon."""
    old = (delivery for delivery in group.loaded if delivery.received_at and delivery.received_at <= horizon)
    moment = f"{literal(times.iso(horizon))}::timestamptz"
    return plain_rule(group).bind(loaded_rows=group.rows_of(old)).given(as_of=moment, all_keys_wanted=True)


def contest(group: Group, horizon: datetime, former: Iterable[StoredLoad]) -> Steps:
    """Steps whose `winners` has, for each key of each of these loads, the greater of its row and the key's winner."""
    steps = at_horizon(group, horizon)
    row, key = [*steps.values["row"], "_load"], steps.values["key"]
    # With row number 0, it loses a tie with a newer load of the same delivery.
    former_rows = [
        f"select * replace (0::bigint as _row), {literal(load.supplier or '')} as _supplier, "
        f"{load.position}::bigint as _position, {literal(load.load_id)} as _load "
        f"from ({group.rows_in([(load.contract, load.data)])})"
        for load in former
    ]
    steps = steps.bind(former_rows=union_of(former_rows), winners_that_count=steps.select("winners"))
    steps = steps.bind(counted_rows=steps.given(row=row).render("contests")).materializing("former_rows")
    return steps.given(row=[*row, "_is_former"], key=[*key, "_load"], all_keys_wanted=False)


def _still_winning(group: Group, horizon: datetime, former: list[StoredLoad]) -> set[str]:
    """Those of the loads that have a row whose place no other has taken."""
    feed, steps = group.feed, contest(group, horizon, former).given(deleted_when=None)
    # A batch that covers such a row also covers the rows that it outranked, if the key alone says what is covered.
    if feed.contract.order_by or not {*feed.rule.scope, *filter(None, [feed.rule.window])} <= set(feed.key):
        steps = steps.given(may_be_covered=False)
    query = f"select distinct _load from ({steps.select('current_rows')}) where _is_former"
    try:
        return {load_id for (load_id,) in group.db.execute(query).fetchall()}
    except duckdb.Error as error:  # Their rows cannot be read, or do not fit today's columns.
        raise_if_out_of_memory(error)
        return {load.load_id for load in former}


def needs_of(group: Group) -> list[Need]:
    """In delivery order."""
    if not (horizon := horizon_in(group)):
        return []
    query = group.steps.given(through_outranking_loads="counts").select("expired_needs")
    found = group.db.execute(
        f"select delivery, file, supplier, outranking_load, cause from ({query}) order by position"
    )
    if not (rows := found.fetchall()):
        return []
    loads = {load.load_id: load for load in stored_loads(group)}
    doubted = {load_id for *_, load_id, cause in rows if cause in _ONLY_ROWS_CAN_TELL}
    winning = _still_winning(group, horizon, [loads[load_id] for load_id in sorted(doubted)]) if doubted else set()
    needs = (
        Need(delivery, file, supplier, loads.get(load_id))
        for delivery, file, supplier, load_id, cause in rows
        if cause not in _ONLY_ROWS_CAN_TELL or load_id in winning
    )
    return list(dict.fromkeys(needs))


def expired_needs(queries: FeedQueries) -> list[Need]:
    return [need for group in queries.groups for need in needs_of(group)]
