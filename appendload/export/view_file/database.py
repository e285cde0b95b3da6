"""Writes views into a DuckDB file that older releases of DuckDB can open too."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import duckdb

from appendload.config import Config
from appendload.query.definitions import STEP_OF_SUFFIX, definition, deliveries_of, keeping_hints, view_definition
from appendload.rule import Steps, literal

_STORAGE = "storage_version 'v1.0.0', block_size 16384"  # Each table takes at least a block.
StepsFor = Callable[[str], list[Steps]]
"""Given a view's suffix, or "deliveries", the steps of each of a feed's groups."""


def statements(config: Config, feeds: list[StepsFor], stored: bool) -> Iterator[str]:
    """Those that create the feeds' views and `deliveries`. See `definition` for the options."""
    for steps_for in feeds:
        yield from (definition(steps_for(suffix), suffix, stored=stored) for suffix in STEP_OF_SUFFIX)
    yield deliveries_statement(config, feeds, stored)


def deliveries_statement(config: Config, feeds: list[StepsFor], stored: bool, deferred: bool = False) -> str:
    deliveries = deliveries_of((steps for steps_for in feeds for steps in steps_for("deliveries")), config)
    return view_definition("deliveries", keeping_hints(deliveries) if stored else deliveries, deferred)


def write_database(db: duckdb.DuckDBPyConnection, path: Path, creating: Iterable[str]) -> None:
    """The statements may read `db`'s own tables as `memory.SCHEMA.TABLE`."""
    with db.cursor() as cursor:
        cursor.execute(f"attach {literal(str(path))} as view_file ({_STORAGE}); use view_file; begin")
        for statement in creating:
            cursor.execute(statement)
        cursor.execute("commit; use memory; detach view_file")
