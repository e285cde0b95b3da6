"""Makes a database table equal to a view. Its owner, shape and rows change in one transaction."""

import logging
from typing import Any

from appendload.errors import DataError, UsageError
from appendload.export.targets.database import duckdb_file, postgres
from appendload.export.targets.database.base import Target
from appendload.export.targets.database.merge import Merge
from appendload.export.targets.database.migration import Migration, renames
from appendload.export.targets.database.record import Record, read_record, write_record
from appendload.export.targets.database.unrecorded import inferred_shape, is_adoptable
from appendload.export.targets.owner import Owner, claim
from appendload.export.targets.request import Request
from appendload.query import Session
from appendload.rule import column_types, name, names
from appendload.sources.database.address import DatabaseAddress
from appendload.text import shown, suggestion

log = logging.getLogger(__name__)
DATABASES = {"postgresql": postgres.KIND, "duckdb": duckdb_file.KIND}

# Other types travel as text, which loses nothing, and are cast on arrival.
_AS_THEY_ARE = {"boolean", "integer", "bigint", "double", "varchar", "date", "timestamp", "timestamp with time zone"}


def publish(request: Request) -> dict[str, Any]:
    if not request.key:
        raise UsageError(f"publish.{request.name} needs key = [...], since {request.wanted.view} has none of its own.")
    address = DatabaseAddress(
        request.wanted.database, request.config.folder, [kind.url_form for kind in DATABASES.values()]
    )
    with DATABASES[address.kind].open(address, request.wanted.table) as target:
        counts = _bring_up_to_date(request, target)
        request.refuse_if_outdated()
    return {"table": request.wanted.table, **counts}


def _bring_up_to_date(request: Request, target: Target) -> dict[str, int]:
    table = request.wanted.table
    there = target.columns(table)
    record = read_record(target, table) if there else None
    with request.open_session() as session:
        request.refuse_if_never_loaded(session)
        types = _view_types(request, session)
        wanted = {column: target.type_for(kind) for column, kind in types.items()}
        recorded = record.owner if record else None
        owner = claim(request, session, recorded, lambda: is_adoptable(request, target, there, wanted))
        shape = record.shape if record else inferred_shape(request, session, target, there, wanted)
        feeds = [request.config.feeds[feed] for feed in session.own.feeds_read_by(request.query)]
        _stage(request, session, types, target)
    if there and not target.rows("select 1 from _arrived limit 1"):
        [(rows_there,)] = target.rows(f"select count(*) from {table}")
        request.refuse_to_empty(rows_there, 0)

    migration = Migration(target, table, shape, there, wanted, request.key)
    migration.change_columns(renames(feeds, shape, there, wanted))
    merge = Merge(target, table, migration.there, wanted, request.key)
    merge.prepare()
    deleted = migration.change_key()
    counts = merge.run()
    if target.may_alter(table):
        write_record(target, table, Record(owner=owner, shape=migration.shape))
    else:
        _go_without_record(request, record, owner)
    return counts | {"deleted": counts["deleted"] + deleted}


def _go_without_record(request: Request, record: Record | None, owner: Owner) -> None:
    table, advice = request.wanted.table, "Make the role that publishes the table's owner."
    if record and request.take_over and record.owner != owner:
        raise UsageError(f"Only the role that owns {table} can record whose it is, so it was not taken over. {advice}")
    log.warning("Only the role that owns %s can record which lake it is published from. %s", table, advice)


def _view_types(request: Request, session: Session) -> dict[str, str]:
    with session.ready_for(request.query) as db:
        types = {column: kind.lower() for column, kind in column_types(db, f"({request.query})").items()}
    if missing := next((column for column in request.key if column not in types), None):
        view = request.wanted.view
        raise UsageError(f"{view} has no column {shown(missing)} for the key. {suggestion(missing, types)}")
    return types


def _stage(request: Request, session: Session, types: dict[str, str], target: Target) -> None:
    view, key = request.wanted.view, request.key
    with session.ready_for(request.query) as db:
        db.execute(f"create temp table _published as {request.query}")
        twice = db.execute(f"select {names(key)} from _published group by all having count(*) > 1 limit 1").fetchall()
        if twice:
            values = ", ".join(f"{column} = {shown(value)}" for column, value in zip(key, twice[0], strict=True))
            raise DataError(f"{view} has a duplicate key ({values}), so nothing was published. Add to key.")
        sent = (
            name(column) if kind in _AS_THEY_ARE else f"{name(column)}::varchar as {name(column)}"
            for column, kind in types.items()
        )
        reader = db.sql(f"select {', '.join(sent)} from _published").to_arrow_reader(2048)
    target.stage(reader)
