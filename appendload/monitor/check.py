"""Gathers the findings, for `check` and for the view `findings`. A check that cannot run is a finding itself."""

from datetime import datetime
from pathlib import Path

import pyarrow as pa

from appendload import times
from appendload.config.file import VIEW_SUFFIXES
from appendload.errors import DataError, UsageError
from appendload.monitor.findings import FINDINGS
from appendload.monitor.findings.kinds import LedgerFinding, RowFinding
from appendload.query import FeedViews, Session
from appendload.query.own_views import read_select, sql_files
from appendload.query.session import FINDING_COLUMNS
from appendload.results import Finding
from appendload.rule import literal

_VERIFY = "appendload verify"


def check(session: Session, at: datetime) -> list[Finding]:
    """The findings of the session's feeds, and of the user's checks."""
    found: list[Finding] = []
    for part, query in _parts(session, at):
        try:
            with session.errors():
                found += session.db.sql(query).to_arrow_table().to_pylist()
        except (DataError, UsageError) as error:
            feed = part if part in session.feed_names else None
            broken = Finding(feed=feed, check_name="broken", message=f"{part}: {error}", command=feed and _VERIFY)
            found += [broken] * (broken not in found)
    return found


def findings_view(session: Session) -> str:
    return "\nunion all\n".join(f"({query})" for _, query in _parts(session, times.now()))


def _parts(session: Session, at: datetime) -> list[tuple[str, str]]:
    """SELECTs of findings, each with the feed or the file in `checks/` that it is for."""
    parts = []
    for views in map(session.feed, session.feed_names):
        with session.errors():
            parts.append((views.name, _from_ledger(views, at)))
        in_rows = (_from_rows(session, views, kind, at) for kind in FINDINGS if isinstance(kind, RowFinding))
        parts += [(views.name, query) for query in in_rows if query]
    for path in sql_files(session.config.folder / "checks"):
        if query := _from_own_check(session, path):
            parts.append((f"checks/{path.name}", query))
    return parts


def _from_ledger(views: FeedViews, at: datetime) -> str:
    found = [
        Finding(feed=views.name, check_name=kind.name, message=one.message, command=one.command)
        for kind in FINDINGS
        if isinstance(kind, LedgerFinding)
        for one in kind.find(views, at)
    ]
    db, table = views.rows.db, views.rows.table("findings")
    db.register("_found", pa.Table.from_pylist(found, pa.schema(dict.fromkeys(FINDING_COLUMNS, pa.string()))))
    db.execute(f"create or replace table {table} as from _found")
    db.unregister("_found")
    return f"from {table}"


def _from_rows(session: Session, views: FeedViews, kind: RowFinding, at: datetime) -> str | None:
    try:
        with session.errors():
            if not (query := kind.query(views, at)):
                return None
            session.db.execute(f"describe {query}").fetchall()
    except (DataError, UsageError) as error:
        return _stated(Finding(feed=views.name, check_name="broken", message=str(error), command=_VERIFY))
    return f"select {literal(views.name)} as feed, {literal(kind.name)} as check_name, message, command from ({query})"


def _from_own_check(session: Session, path: Path) -> str | None:
    """None if the check reads a feed that the session leaves out."""
    left_out = session.config.feeds.keys() - session.feed_names
    try:
        select = read_select(path)
        read = session.own.references_of(select).names
        if any((feed + suffix).lower() in read for feed in left_out for suffix in VIEW_SUFFIXES):
            return None
        with session.ready_for(select) as db:
            db.execute(f"describe {select}").fetchall()
    except (DataError, UsageError) as error:
        message = f"checks/{path.name} is broken: {error}"
        return _stated(Finding(feed=None, check_name=path.stem, message=message, command=None))
    return f"""
        select
            null::varchar as feed,
            {literal(path.stem)} as check_name,
            concat(
                {literal(f"checks/{path.name} returns ")},
                count(*), if(count(*) = 1, ' row: ', ' rows, such as '), min(_found::varchar)
            ) as message,
            null::varchar as command
        from (\n{select}\n) as _found
        having count(*) > 0"""


def _stated(finding: Finding) -> str:
    values = ((column, literal(value) if isinstance(value, str) else "null") for column, value in finding.items())
    return "select " + ", ".join(f"{value}::varchar as {column}" for column, value in values)
