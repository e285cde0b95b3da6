"""Builds materialized tables."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import duckdb

from appendload import times
from appendload.config import Config
from appendload.errors import UsageError, raise_if_out_of_memory
from appendload.export.partitions import NotByPartition, partitioned_inputs
from appendload.query import FindingsView, Session
from appendload.query.builds import Build, last_build
from appendload.query.table_inputs import TableInputs
from appendload.report import each_alone
from appendload.results import Materialized
from appendload.rule import column_types, literal, name
from appendload.rule.engine import parquet_file
from appendload.store import Lake
from appendload.text import shown, suggestion


def materialize(config: Config, lake: Lake, tables: list[str], findings: FindingsView) -> list[Materialized]:
    """Build these tables, and first those that they use."""

    def build(table: str) -> dict[str, Any]:
        with Session(config, lake, rebuilding=table, findings=findings) as session:
            return TableBuilder(session, table).build()

    with Session.without_data(config) as trial:
        trial.bind(*tables)
        as_spelled = {table.lower(): table for table in config.tables}
        in_order = [as_spelled[view] for view in trial.working_views if view in as_spelled]
    return each_alone(build, dict.fromkeys([*in_order, *tables]))


def _storable(value: str, kind: str) -> str:
    """DuckDB writes these types to Parquet with a loss, so they are stored as text."""
    return f"{value}::varchar" if any(lossy in kind for lossy in ("HUGEINT", "INTERVAL", "BIGNUM")) else value


class TableBuilder:
    def __init__(self, session: Session, table: str) -> None:
        self._session, self._view, self._inputs = session, name(table), TableInputs(session, table)
        self._partition_by = session.config.tables[table].partition_by

    def _hold(self, key: str | None) -> str | None:
        return self._session.scans.open_cached(self._inputs.cache, key)

    def build(self) -> dict[str, Any]:
        session, last, partition_by = self._session, self._inputs.last, self._partition_by
        if last and self._inputs.is_up_to_date and self._hold(last.data):
            return {"built": "no", "rows": last.rows, "partitions": None, "why": "its SQL and inputs are unchanged"}
        query, changed, why = f"from {self._view}", None, None
        with session.lake.scratch() as scratch, session.ready_for(query) as db:
            types = column_types(db, self._view)
            if partition_by and partition_by not in types:
                raise UsageError(
                    f"partition_by {shown(partition_by)} is not a column. {suggestion(partition_by, types)}"
                )
            if partition_by:
                try:
                    query, changed = self._by_partition(db, partition_by, scratch / "partitions")
                except NotByPartition as reason:
                    why = str(reason)
                query += f" order by {name(partition_by)}"
            columns = ", ".join(f"{_storable(name(column), kind)} as {name(column)}" for column, kind in types.items())
            copy = f"copy (select {columns} from ({query})) to {literal(str(scratch / 'data'))}"
            [(rows,)] = db.execute(f"{copy} (format parquet, compression zstd)").fetchall()
            self._store(scratch, types, rows)
        return {"built": "in full" if changed is None else "in part", "rows": rows, "partitions": changed, "why": why}

    def _by_partition(self, db: duckdb.DuckDBPyConnection, column: str, digests: Path) -> tuple[str, int | None]:
        """A query that reuses the last build's unchanged partitions, and the number of those that changed.

        Each partition's input rows are hashed. A row that moves changes the hashes of both its partitions.
        """
        if not self._inputs.repeatable:
            raise NotByPartition("it depends on a clock, on chance or on an outside file")
        rows = partitioned_inputs(self._session.config, self._inputs.sql, column)
        try:
            db.execute(f"describe {rows}").fetchall()
        except duckdb.Error as error:
            raise_if_out_of_memory(error)
            raise NotByPartition(f"{column} is not worked out from one row alone") from None
        totals = "hash(_partition) as id, count(*) as rows, sum(_hash)::varchar as digest"
        db.execute(f"copy (select {totals} from ({rows}) group by 1) to {literal(str(digests))} (format parquet)")
        if not (last := self._inputs.last):
            return f"from {self._view}", None
        if last.definition != self._inputs.definition:
            raise NotByPartition("its SQL or its feed's settings have changed")
        old_rows, old_digests = self._hold(last.data), self._hold(last.partitions)
        if not old_rows or not old_digests:
            raise NotByPartition("its last build is gone")
        now, then = (f"(from {parquet_file(path)})" for path in (digests, old_digests))
        differing = f"select distinct id from (({now} except {then}) union all ({then} except {now}))"
        [(changed,)] = db.execute(f"create temp table _changed as {differing}").fetchall()
        has_changed = f"hash({name(column)}) in (from _changed)"
        kept = f"from ({last.select(old_rows)}) where not {has_changed}"
        return f"from ({kept} union all from {self._view} where {has_changed})", changed

    def _store(self, scratch: Path, types: dict[str, str], rows: int) -> None:
        inputs, cache = self._inputs, self._inputs.cache
        number, digests = (inputs.last.number if inputs.last else 0) + 1, scratch / "partitions"
        partitions = cache.put("partitions", ".parquet", digests) if digests.exists() else None
        data = cache.put("rows", ".parquet", scratch / "data")
        build = Build(
            "", number, times.iso(times.now()), inputs.definition, inputs.inputs, types, rows, data, partitions
        )
        manifest = {field: value for field, value in asdict(build).items() if field != "key"}
        (scratch / "build").write_text(json.dumps(manifest))
        cache.put(f"build-{number:010}-{inputs.entry_count:010}", ".json", scratch / "build")
        newest = last_build(cache) or build
        cache.sweep(filter(None, (newest.key, newest.data, newest.partitions)))
