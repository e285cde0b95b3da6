"""Gathers the findings, for `check` and for the view `findings`. A check that cannot run is a finding itself."""

from collections.abc import Iterator
from dataclasses import asdict, fields
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from appendload import times
from appendload.config.file import VIEW_SUFFIXES
from appendload.errors import DataError, UsageError
from appendload.ledger.acceptances import id_sql
from appendload.monitor.findings import FINDINGS
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding, RowFinding
from appendload.monitor.harm import Harm
from appendload.query import Session
from appendload.query.own_views import read_select, sql_files
from appendload.results import Finding
from appendload.rule import literal, union_of
from appendload.rule.engine import text_list


class InDetail(NamedTuple):
    finding: Finding
    about: list[str]
    """The ids that may be those of the deliveries that it is about."""
    harm: Harm
    meaning: str | None


_VERIFY = "appendload verify"
_FOUND = pa.schema(
    dict.fromkeys(["check_name", "meaning"], pa.string()) | {field.name: pa.string() for field in fields(Found)}
)
_FOUND = _FOUND.set(_FOUND.get_field_index("deliveries"), pa.field("deliveries", pa.list_(pa.string())))
_FOUND = _FOUND.set(_FOUND.get_field_index("harm"), pa.field("harm", pa.int8()))


def check(session: Session, at: datetime, accepted_too: bool = False, only: set[str] | None = None) -> list[Finding]:
    """The findings of the session's feeds, and of the user's checks. `only` names feeds, and files as `checks/NAME`."""
    return [found.finding for found in check_in_detail(session, at, accepted_too, only)]


def check_in_detail(
    session: Session, at: datetime, accepted_too: bool = False, only: set[str] | None = None
) -> list[InDetail]:
    found: list[InDetail] = []
    for part, query in _parts(session, at, only):
        feed = part if part in session.feed_names else None
        try:
            found += _fetch(session, feed, query, accepted_too)
        except (DataError, UsageError) as error:
            broken = _stated("broken", f"{part}: {error}", feed and _VERIFY)
            found += [finding for finding in _fetch(session, feed, broken, accepted_too) if finding not in found]
    return sorted(found, key=lambda detailed: detailed.harm)


def findings_view(session: Session) -> str:
    columns = "feed, check_name, message, command, id" + (
        ", supplier as _supplier" if session.config.has_suppliers else ""
    )
    parts = (
        _finished(session, part if part in session.feed_names else None, query)
        for part, query in _parts(session, times.now())
    )
    return f"select {columns} from ({union_of(list(parts))})"


def raised_by(session: Session, feed_name: str, deliveries: frozenset[str]) -> list[Finding]:
    """The findings that a run warns of, after it has worked on these deliveries."""
    found: list[Finding] = []
    for group in session.feed(feed_name).groups:
        if deliveries.isdisjoint(delivery.delivery for delivery in group.deliveries):
            continue
        for query in _built_in(session, CheckContext(group, times.now(), deliveries)):
            about_them = f"from ({query}) where list_has_any(deliveries, {text_list(sorted(deliveries))})"
            found += [detailed.finding for detailed in _fetch(session, feed_name, about_them)]
    return found


def holds_of(session: Session, feed_name: str) -> list[Finding]:
    """The findings that say what is held, and has not been overtaken."""
    kinds = [kind for kind in FINDINGS if isinstance(kind, RowFinding) and kind.is_hold]
    contexts = [CheckContext(group, times.now()) for group in session.feed(feed_name).groups]
    queries = filter(None, (_from_rows(session, context, kind) for context in contexts for kind in kinds))
    return [found.finding for query in queries for found in _fetch(session, feed_name, query)]


def _fetch(session: Session, feed: str | None, query: str, accepted_too: bool = False) -> list[InDetail]:
    with session.errors():
        rows = session.db.sql(_finished(session, feed, query, accepted_too)).to_arrow_table().to_pylist()
    return [InDetail(row, row.pop("about"), Harm(row.pop("harm")), row.pop("meaning")) for row in rows]


def _finished(session: Session, feed: str | None, query: str, accepted_too: bool = False) -> str:
    """Gives findings their feed and their ids, and drops those that a person has accepted."""
    accepted = [
        entry["finding"]
        for name in ([] if accepted_too else [feed] if feed else session.config.feeds)
        for entry in session.entries(name)
        if entry["kind"] == "accept"
    ]
    return f"""
        select
            {literal(feed) if feed else "null::varchar"} as feed,
            check_name,
            concat('supplier ' || supplier || ': ', found.message) as message,
            command,
            {id_sql("feed", "check_name", "supplier", "subject")} as id,
            supplier::varchar as supplier,
            list_distinct(list_append(deliveries::varchar[], subject::varchar)) as about,
            harm::tinyint as harm,
            meaning::varchar as meaning
        from ({query}) as found
        where not list_contains({text_list(accepted)}, id)"""


def _parts(session: Session, at: datetime, only: set[str] | None = None) -> Iterator[tuple[str, str]]:
    """SELECTs of `check_name` and the fields of `Found`, each with the feed or the file in `checks/` that it is for."""
    feeds = session.all_feeds() if only is None else [session.feed(name) for name in session.feed_names if name in only]
    for views in feeds:
        for group in views.groups:
            yield from ((views.name, query) for query in _built_in(session, CheckContext(group, at)))
    for path in sql_files(session.config.folder / "checks"):
        if (only is None or f"checks/{path.name}" in only) and (query := _from_own_check(session, path)):
            yield f"checks/{path.name}", query


def _built_in(session: Session, context: CheckContext) -> Iterator[str]:
    kinds = [kind for kind in FINDINGS if context.only is None or kind.in_runs]
    with session.errors():
        found = [
            {"check_name": kind.name, **asdict(found), "harm": found.harm or kind.harm, "meaning": kind.meaning}
            for kind in kinds
            if isinstance(kind, LedgerFinding)
            for found in kind.find(context)
        ]
    if found or context.only is None:
        table = context.group.table("findings")
        session.db.register("_found", pa.Table.from_pylist(found, _FOUND))
        session.db.execute(f"create or replace table {table} as from _found")
        session.db.unregister("_found")
        yield f"from {table}"
    for kind in kinds:
        if isinstance(kind, RowFinding) and (query := _from_rows(session, context, kind)):
            yield query


def _from_rows(session: Session, context: CheckContext, kind: RowFinding) -> str | None:
    try:
        with session.errors():
            if not (query := kind.query(context)):
                return None
            if context.only is None:  # One that cannot be bound must not take the whole view down.
                session.db.execute(f"describe {query}").fetchall()
    except (DataError, UsageError) as error:
        return _stated("broken", str(error), _VERIFY)
    meaning = literal(kind.meaning) if kind.meaning else "null"
    return f"select {literal(kind.name)} as check_name, *, {kind.harm:d} as harm, {meaning} as meaning from ({query})"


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
        return _stated(path.stem, f"checks/{path.name} is broken: {error}", None)
    return f"""
        select
            {literal(path.stem)} as check_name,
            null::varchar as supplier,
            concat(count(*), ' ', bit_xor(md5_number(_found::varchar))) as subject,
            concat(
                {literal(f"checks/{path.name} returns ")},
                count(*), if(count(*) = 1, ' row: ', ' rows, such as '), min(_found::varchar)
            ) as message,
            null::varchar as command,
            []::varchar[] as deliveries,
            {Harm.WRONG:d} as harm,
            'the check returns rows' as meaning
        from (\n{select}\n) as _found
        having count(*) > 0"""


def _stated(check_name: str, message: str, command: str | None) -> str:
    return f"""
        select
            {literal(check_name)} as check_name, null::varchar as supplier, {literal(message)} as subject,
            subject as message, {literal(command) if command else "null"}::varchar as command,
            []::varchar[] as deliveries, {Harm.WRONG:d} as harm, 'a view or a check cannot run' as meaning"""
