"""What a materialized table is made from, and so whether its last build is up to date."""

from functools import cache

import duckdb

from appendload import hashes
from appendload.config.file import VIEW_SUFFIXES
from appendload.errors import UsageError
from appendload.query.builds import builds_of, last_build
from appendload.query.own_views import read_select
from appendload.query.session import Session
from appendload.rule import scratch_cursor
from appendload.rule.parsing import nodes, parse, references
from appendload.rule.settings import row_settings

_BARE_CLOCKS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
_ALSO_CHANGING = {"age", "ago", "current_setting", "getvariable", "pg_conf_load_time", "pg_postmaster_start_time"}
_PURE_TABLE_FUNCTIONS = {"range", "generate_series", "unnest"}


@cache
def _changing_functions() -> set[str]:
    """DuckDB also marks whatever uses the time zone, such as `+` and `date_trunc`. Ours is always UTC."""
    marked = "stability = 'VOLATILE' or (stability <> 'CONSISTENT' and parameter_types = [])"
    with scratch_cursor() as db:
        found = db.execute(f"select function_name from duckdb_functions() where {marked}").fetchall()
    return {name for (name,) in found}.union(_BARE_CLOCKS, _ALSO_CHANGING) - {"error"}


def is_repeatable(sql: str, views: set[str]) -> bool:
    """Whether its result depends on these views alone, and on no clock, chance or outside file."""
    tree, read = parse(sql), references(sql)
    if tree["error"] or read.anything or not read.names <= views | _PURE_TABLE_FUNCTIONS:
        return False
    return not any(
        node.get("function_name", "").lower() in _changing_functions()
        or node.get("column_names", [""])[-1].lower() in _BARE_CLOCKS
        or node.get("sample")
        for node in nodes(tree)
    )


class TableInputs:
    """Raises `UsageError` if the table's SQL file is missing or wrong."""

    def __init__(self, session: Session, table: str) -> None:
        config, own = session.config, session.own
        if table.lower() not in own.paths:
            raise UsageError(own.problems[table.lower()])
        self.sql = read_select(own.paths[table.lower()])
        self.cache = builds_of(session.lake, table)
        self.last = last_build(self.cache)

        used_views, read = own.used_by(self.sql), own.references_of(self.sql).names
        self.upstream = [other for other in config.tables if other.lower() in used_views and other != table]
        """The other tables that it reads."""
        feeds = {
            feed_name: feed
            for feed_name, feed in config.feeds.items()
            if "deliveries" in read or any((feed_name + suffix).lower() in read for suffix in VIEW_SUFFIXES)
        }
        rules = (own.rule for feed in feeds.values() for own in feed.with_suppliers)
        conditions = [f"select (\n{rule.deleted_when}\n)" for rule in rules if rule.deleted_when]
        views = {*map(str.lower, config.built_in_views), *own.paths} - {"findings"}
        self.repeatable = all(is_repeatable(sql, views) for sql in (self.sql, *used_views.values(), *conditions))

        settings = [row_settings(feed) for feed in feeds.values()]
        partition_by = config.tables[table].partition_by
        self.definition = hashes.of_value([self.sql, used_views, settings, partition_by, duckdb.__version__])
        """A hash of its SQL and its feeds' settings."""
        ledgers = [session.ledger(feed_name) for feed_name in feeds]
        entries = [ledger.stamp(session.lake.feed_id(ledger.feed_name)) for ledger in ledgers]
        builds = [last_build(builds_of(session.lake, other)) for other in self.upstream]
        self.commit_count = sum(ledger.number for ledger in ledgers)
        self.inputs = hashes.of_value([entries, [build and build.key for build in builds]]) if self.repeatable else None
        """A hash of its feeds' ledgers and its upstream tables' builds."""

    @property
    def is_up_to_date(self) -> bool:
        last = self.last
        return bool(last and self.repeatable and (last.definition, last.inputs) == (self.definition, self.inputs))
