"""Writes one feed's views over the files that it has now. They need no listing, and take every shortcut."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import duckdb

from appendload.config import Config
from appendload.errors import DataError
from appendload.export.view_file.database import deliveries_statement, write_database
from appendload.ledger import Ledger
from appendload.query import FeedQueries, Session
from appendload.query.definitions import PARAMETERS, STEP_OF_SUFFIX, definition
from appendload.query.holds import has_held_deletes, open_holds
from appendload.query.scans import SCHEMA, no_rows
from appendload.rule import column_types, literal, name

MOST_NAMED = 20_000
"""Loads. Naming more in each view that reads them all would cost a run more than all else."""
_TOO_LONG = "This feed has too many files for this view. Use `appendload sql`, or a file from `appendload views`."
_MACRO = "create or replace macro"


def write_named(config: Config, ledger: Ledger, stamp: str, path: Path) -> None:
    """`stamp` is kept in the file, in the table `_appendload.stamp`."""
    try:
        _write(config, ledger, stamp, path, deferred=False)
    except DataError:  # An object is damaged. The error then comes to those who query its rows, and to nobody else.
        path.unlink(missing_ok=True)
        _write(config, ledger, stamp, path, deferred=True)


def _write(config: Config, ledger: Ledger, stamp: str, path: Path, deferred: bool) -> None:
    with Session(config, ledger.lake, ledgers=[ledger], by_address=True) as session, session.errors():
        # On S3, working out rows ahead would make each run fetch the whole checkpoint.
        session.scans.fetches_early = bool(ledger.lake.store.root)
        queries = session.feed(ledger.feed_name)
        has_holds = deferred or any(open_holds(group) or has_held_deletes(group) for group in queries.groups)
        about = f"select {literal(stamp)} as stamp, {has_holds} as has_holds"
        creating = list(_statements(config, queries, deferred))
        write_database(session.db, path, list(_with_their_tables(session.db, creating, about)))


def _statements(config: Config, queries: FeedQueries, deferred: bool) -> Iterator[str]:
    is_long = sum(bool(delivery.data) for delivery in queries.deliveries) > MOST_NAMED
    for suffix in STEP_OF_SUFFIX:
        if is_long and suffix not in ("", "_rejects"):
            yield _failing(queries.name, suffix, _TOO_LONG)
        else:
            yield definition(queries.steps_for(suffix), suffix, stored=True, deferred=deferred)
    yield deliveries_statement(config, [queries.steps_for], stored=True, deferred=deferred)


def _failing(feed_name: str, suffix: str, message: str) -> str:
    view, failing = name(feed_name + suffix), no_rows({"fault": "varchar"}, message)
    if suffix in PARAMETERS:
        return f"{_MACRO} {view}({', '.join(PARAMETERS[suffix])}) as table {failing}"
    return f"create or replace view {view} as {failing}"


def _with_their_tables(db: duckdb.DuckDBPyConnection, creating: list[str], about: str) -> Iterator[str]:
    """The steps read small tables of the session's. Views get copies. A macro cannot see its own file's tables."""
    listed = db.execute("select table_name from duckdb_tables() where schema_name = $1", [SCHEMA]).fetchall()
    tables = [f"{SCHEMA}.{name(table)}" for (table,) in listed]
    creating = [_with_rows_inline(db, sql, tables) if sql.startswith(_MACRO) else sql for sql in creating]
    yield f"create schema {SCHEMA}; create table {SCHEMA}.stamp as {about}"
    for table in tables:
        if any(table in sql for sql in creating):
            yield f"create table {table} as from memory.{table}"
    yield from creating


def _with_rows_inline(db: duckdb.DuckDBPyConnection, macro: str, tables: list[str]) -> str:
    """Each table that it reads becomes a common table expression, with the columns that its SQL mentions."""
    words, inline = set(re.findall(r"\w+", macro)), []
    for number, table in enumerate(table for table in tables if table in macro):
        types = column_types(db, table)
        if table.endswith('.statuses"'):
            types = {column: kind for column, kind in types.items() if column in words}
        lists = ", ".join(f"list({name(column)}::varchar)" for column in types)
        [values] = db.execute(f"select {lists} from {table}").fetchall()
        columns = ", ".join(
            f"unnest(from_json({literal(json.dumps(texts or []))}, '[\"varchar\"]'))::{kind} as {name(column)}"
            for (column, kind), texts in zip(types.items(), values, strict=True)
        )
        inline.append(f"_table_{number} as materialized (select {columns}), ")
        macro = macro.replace(table, f"_table_{number}")
    return macro.replace("\nwith ", f"\nwith {''.join(inline)}", 1)
