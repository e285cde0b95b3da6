"""Builds materialized tables, and tells which are out of date."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import duckdb

from appendload import hashes, times
from appendload.config import Config
from appendload.config.file import VIEW_SUFFIXES
from appendload.downstream.analysis import NotByPartition, is_steady, partitioned_inputs
from appendload.errors import UsageError
from appendload.query import Session
from appendload.query.builds import Build, builds_of, last_build
from appendload.query.own_views import read_select
from appendload.query.session import mentions
from appendload.report import each_alone
from appendload.rule import column_types, literal, name
from appendload.rule.engine import exact_path
from appendload.store import Lake
from appendload.store.nowhere import Nowhere
from appendload.text import shown, suggestion


def _stored(value: str, kind: str) -> str:
    """DuckDB writes these types to Parquet with a loss."""
    return f"{value}::varchar" if any(lossy in kind for lossy in ("HUGEINT", "INTERVAL", "BIGNUM")) else value


class Table:
    def __init__(self, session: Session, table: str) -> None:
        config, self.session, self.table = session.config, session, table
        if table.lower() not in session.own.paths:
            raise UsageError(session.own.problems[table.lower()])
        self.sql = read_select(session.own.paths[table.lower()])
        self.derived, self.column = builds_of(session.lake, table), config.tables[table].partition_by
        self.last = last_build(self.derived)

        texts = session.texts_under(self.sql)
        self.upstream = [other for other in config.tables if other.lower() in texts and other != table]
        every = [self.sql, *texts.values()]
        feeds = {
            feed_name: feed
            for feed_name, feed in config.feeds.items()
            if any(
                mentions(text, view)
                for text in every
                for view in ("deliveries", *(feed_name + s for s in VIEW_SUFFIXES))
            )
        }
        every += [f"select (\n{feed.rule.deleted_when}\n)" for feed in feeds.values() if feed.rule.deleted_when]
        views = {*map(str.lower, config.built_in_views), *session.own.paths} - {"findings"}
        self.steady = all(is_steady(text, views) for text in every)
        rules = [[feed.contract.hash, list(feed.columns), feed.rule.settings] for feed in feeds.values()]
        self.definition = hashes.of_value([self.sql, texts, rules, self.column, duckdb.__version__])
        entries = [sorted(session.feed(feed_name).ledger.names) for feed_name in feeds]
        builds = [build and build.key for build in (last_build(builds_of(session.lake, one)) for one in self.upstream)]
        self.seen, self.inputs = sum(map(len, entries)), hashes.of_value([entries, builds]) if self.steady else None

    @property
    def is_current(self) -> bool:
        last = self.last
        return bool(last and self.steady and (last.definition, last.inputs) == (self.definition, self.inputs))

    def _held(self, key: str | None) -> str | None:
        return self.session.scans.hold_derived(self.derived, key)

    def materialize(self) -> dict[str, Any]:
        session, view = self.session, name(self.table)
        if self.last and self.is_current and self._held(self.last.data):
            return {
                "built": "no",
                "rows": self.last.rows,
                "partitions": None,
                "why": "its SQL and inputs are unchanged",
            }
        session.use_builds.discard(self.table.lower())
        with session.lake.scratch() as scratch, session.ready_for(view) as db:
            types = column_types(db, view)
            if self.column and self.column not in types:
                raise UsageError(f"partition_by {shown(self.column)} is not a column. {suggestion(self.column, types)}")
            query, touched, why = f"from {view}", None, None
            if self.column:
                try:
                    query, touched = self._by_partition(db, self.column, scratch / "partitions")
                except NotByPartition as reason:
                    why = str(reason)
                query += f" order by {name(self.column)}"
            columns = ", ".join(f"{_stored(name(column), kind)} as {name(column)}" for column, kind in types.items())
            copy = f"copy (select {columns} from ({query})) to {literal(str(scratch / 'data'))}"
            [(rows,)] = db.execute(f"{copy} (format parquet, compression zstd)").fetchall()
            self._publish(scratch, types, rows)
        return {"built": "in full" if touched is None else "in part", "rows": rows, "partitions": touched, "why": why}

    def _by_partition(self, db: duckdb.DuckDBPyConnection, column: str, digests: Path) -> tuple[str, int | None]:
        """Each partition's input rows are hashed. A row that moves changes the hashes of both its partitions."""
        if not self.steady:
            raise NotByPartition("it depends on a clock, on chance or on an outside file")
        rows = partitioned_inputs(self.session.config, self.sql, column)
        try:
            db.execute(f"describe {rows}").fetchall()
        except duckdb.Error:
            raise NotByPartition(f"{column} is not worked out from one row alone") from None
        summed = (
            f"select hash(_partition) as id, count(*) as rows, sum(_hash)::varchar as digest from ({rows}) group by 1"
        )
        db.execute(f"copy ({summed}) to {literal(str(digests))} (format parquet)")
        last, view = self.last, name(self.table)
        if not last:
            return f"from {view}", None
        if last.definition != self.definition:
            raise NotByPartition("its SQL or its feed's settings have changed")
        old_rows, old = self._held(last.data), self._held(last.partitions)
        if not old_rows or not old:
            raise NotByPartition("its last build is gone")
        now, then = (
            f"(from read_parquet({literal(path)}, hive_partitioning = false))" for path in (exact_path(digests), old)
        )
        changed = f"select distinct id from (({now} except {then}) union all ({then} except {now}))"
        [(touched,)] = db.execute(f"create temp table _touched as {changed}").fetchall()
        inside = f"hash({name(column)}) in (from _touched)"
        return f"from (from ({last.select(old_rows)}) where not {inside} union all from {view} where {inside})", touched

    def _publish(self, scratch: Path, types: dict[str, str], rows: int) -> None:
        put, number = self.derived.put, (self.last.number if self.last else 0) + 1
        digests = put("partitions", ".parquet", scratch / "partitions") if (scratch / "partitions").exists() else None
        data = put("rows", ".parquet", scratch / "data")
        build = Build("", number, times.iso(times.now()), self.definition, self.inputs, types, rows, data, digests)
        (scratch / "build").write_text(json.dumps({field: v for field, v in asdict(build).items() if field != "key"}))
        put(f"build-{number:010}-{self.seen:010}", ".json", scratch / "build")
        winner = last_build(self.derived) or build
        self.derived.sweep(filter(None, (winner.key, winner.data, winner.partitions)))


def materialize(config: Config, lake: Lake, tables: list[str]) -> list[dict[str, Any]]:
    """These tables, and first those that they use."""
    trial = Session(config, Lake(Nowhere()))
    for table in tables:
        trial.own.make(table.lower())
    spelled = {table.lower(): table for table in config.tables}
    return each_alone(
        lambda table: Table(Session(config, lake), table).materialize(),
        dict.fromkeys([*(spelled[view] for view in trial.own.made if view in spelled), *tables]),
    )


def table_states(session: Session) -> list[dict[str, Any]]:
    tables = {}
    for table in session.config.tables:
        with suppress(UsageError):  # It is listed among the broken views.
            tables[table] = Table(session, table)
    return [
        {
            "name": table,
            "built_at": one.last and one.last.built_at,
            "rows": one.last and one.last.rows,
            "out_of_date": not all(tables[other].is_current for other in (table, *one.upstream) if other in tables),
        }
        for table, one in tables.items()
    ]
