"""Builds materialized tables."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from appendload import times
from appendload.config import Config
from appendload.errors import UsageError
from appendload.ledger import Ledgers
from appendload.query import FindingsView, Session
from appendload.query.builds import Build, last_build
from appendload.query.table_inputs import TableInputs
from appendload.report import each_alone
from appendload.results import Materialized
from appendload.rule import column_types, literal, name
from appendload.store import Lake
from appendload.text import shown, suggestion


def materialize(
    config: Config, lake: Lake, tables: list[str], findings: FindingsView, ledgers: Ledgers
) -> list[Materialized]:
    """Build these tables, and first those that they use."""

    def build(table: str) -> dict[str, Any]:
        with Session(config, lake, rebuilding=table, findings=findings, ledger_of=ledgers.known) as session:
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

    def build(self) -> dict[str, Any]:
        session, last, partition_by = self._session, self._inputs.last, self._partition_by
        if last and self._inputs.is_up_to_date and session.scans.open_cached(self._inputs.cache, last.data):
            return {"built": "no", "rows": last.rows, "why": "its SQL and inputs are unchanged"}
        with session.lake.scratch() as scratch, session.ready_for(f"from {self._view}") as db:
            types = column_types(db, self._view)
            if partition_by and partition_by not in types:
                raise UsageError(
                    f"partition_by {shown(partition_by)} is not a column. {suggestion(partition_by, types)}"
                )
            columns = ", ".join(f"{_storable(name(column), kind)} as {name(column)}" for column, kind in types.items())
            order = f"order by {self._view}.{name(partition_by)}" if partition_by else ""
            copy = f"copy (select {columns} from {self._view} {order}) to {literal(str(scratch / 'data'))}"
            [(rows,)] = db.execute(f"{copy} (format parquet, compression zstd)").fetchall()
            self._store(scratch, types, rows)
        return {"built": "in full", "rows": rows, "why": None}

    def _store(self, scratch: Path, types: dict[str, str], rows: int) -> None:
        inputs, cache = self._inputs, self._inputs.cache
        number = (inputs.last.number if inputs.last else 0) + 1
        data = cache.put("rows", ".parquet", scratch / "data")
        build = Build("", number, times.iso(times.now()), inputs.definition, inputs.inputs, types, rows, data)
        manifest = {field: value for field, value in asdict(build).items() if field != "key"}
        (scratch / "build").write_text(json.dumps(manifest))
        cache.put(f"build-{number:010}-{inputs.commit_count:010}", ".json", scratch / "build")
        newest = last_build(cache) or build
        cache.sweep([newest.key, newest.data])
