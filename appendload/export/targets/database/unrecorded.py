"""Works out whose a table is, and which parts of it are ours, when it has no record. Release 2 left none."""

import pyarrow.parquet as pq

from appendload.config import Column
from appendload.export.targets.adoption import has_older_feed, rows_agree
from appendload.export.targets.database.base import Target
from appendload.export.targets.database.record import TableShape
from appendload.export.targets.request import Request
from appendload.query import Session
from appendload.query.older_contracts import stored_columns
from appendload.rule import name
from appendload.store.folder import disk_errors


def is_adoptable(request: Request, target: Target, there: dict[str, str], wanted: dict[str, str]) -> bool:
    """A column with a new type may have other values, so it is compared only if it is in the key."""
    table = request.wanted.table
    if not there or not target.rows(f"select 1 from {table} limit 1"):
        return True
    if target.may_alter(table) and not has_older_feed(request):  # Otherwise we would have left a record.
        return False
    shared = [column for column in wanted if column in there]
    if target.seems_ours(table):
        shared = [column for column in shared if there[column] == wanted[column] or column in request.key]
    if not shared:
        return False
    texts = ", ".join(f"{name(column)}::varchar as {name(column)}" for column in shared)
    with request.lake.scratch(beside_lake=False) as folder:
        rows = target.stream(f"select {texts} from {table}")
        with disk_errors(folder), pq.ParquetWriter(folder / "rows", rows.schema) as file:
            for batch in rows:
                file.write_batch(batch)
        return rows_agree(request, [folder / "rows"], shared)


def inferred_shape(
    request: Request, session: Session, target: Target, there: dict[str, str], wanted: dict[str, str]
) -> TableShape:
    """A column is taken for ours if it has the name and type of one in the view, or of one that a feed once had."""
    if not there or not target.seems_ours(request.wanted.table):
        return TableShape(created=not there, columns={}, key=[])
    ours = set(wanted.items())
    for feed_name in session.own.feeds_read_by(request.query):
        feed, ledger = request.config.feeds[feed_name], session.feed(feed_name).ledger
        contracts = {load["contract"] for load in ledger.of_kind("load")}
        for contract in contracts:
            earlier = _types(session, target, stored_columns(ledger, feed, contract))
            ours |= earlier - _types(session, target, feed.columns)
    return TableShape(
        created=True, columns={column: kind for column, kind in there.items() if (column, kind) in ours}, key=[]
    )


def _types(session: Session, target: Target, columns: dict[str, Column]) -> set[tuple[str, str]]:
    spelled = {column: str(session.db.sqltype(declared.sql_type)).lower() for column, declared in columns.items()}
    return {(column, target.type_for(kind)) for column, kind in spelled.items()}
