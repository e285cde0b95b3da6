"""Why a key has the row that it has."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from appendload import times
from appendload.config import Feed
from appendload.errors import UsageError
from appendload.explain.file import status_reason
from appendload.load import Lineage, Pipeline
from appendload.load.values.column import ColumnReader
from appendload.query import Group, Session, plain_rule
from appendload.query.expired_needs import horizon_in
from appendload.redact.copy_conversion import convert_raw_copy
from appendload.results import KeyExplanation, RowVersion
from appendload.rule import literal, name, names
from appendload.rule.engine import parquet_file, text_list
from appendload.rule.settings import LINEAGE
from appendload.store import Archived
from appendload.text import counted, shown, suggestion

Row = dict[str, Any]
_FIRST_COVERING_FILES = """
{% from "macros.sql" import covers with context %}
select file from {{ ref("loaded_deliveries") }}
where batch = (
    select arg_min(coverage._batch, coverage._position)
    from {{ ref("counted_rows") }}
    join {{ ref("coverage") }} on {{ covers("counted_rows") }}
)
order by position
"""
_MOST_KEYS, _MOST_FAILED = 20, 20


def _typed(feed: Feed, column: str, value: object) -> str:
    """SQL for the value, read as a cell of that column would be."""
    if column not in feed.columns:
        if column in ("_file", "_row"):
            return f"try_cast({literal(str(value))} as {'bigint' if column == '_row' else 'varchar'})"
        raise UsageError(
            f"There is no column {shown(column)}. {suggestion(column, [*feed.columns, *feed.supplier_column])}"
        )
    text = None if value is None else str(value).strip() or None
    values, faults = ColumnReader(column, feed.contract, lambda *_: None).convert(
        pa.array([text], pa.string()), pa.array([1]), True
    )
    if faults:
        raise UsageError(f"{column} {shown(value)} {faults[0].reason}.")
    exact = values.cast(pa.string())[0].as_py()
    return f"{'null' if exact is None else literal(exact)}::{feed.columns[column].sql_type}"


def explain_key(session: Session, feed_name: str, values: Mapping[str, object]) -> KeyExplanation:
    explainers = [_KeyExplainer(session, group, values) for group in session.feed(feed_name).groups]
    versions = [version for explainer in explainers for version in explainer.versions()]
    versions.sort(key=lambda version: version["supplier"] or "")
    notes = [note for explainer in explainers for note in explainer.notes]
    if horizon := horizon_in(session.feed(feed_name)):
        notes.append(f"Versions that were already outranked at {times.brief(horizon)} UTC have expired.")
    return KeyExplanation(feed=feed_name, versions=versions, notes=notes)


class _KeyExplainer:
    """Finds every version of the rows that have these values, and asks the rule what became of each."""

    def __init__(self, session: Session, group: Group, values: Mapping[str, object]) -> None:
        self.session, self.group = session, group
        self.feed = group.feed
        self.key = self.feed.row_key
        self.given = values
        self.where = self._condition(values)
        self.by_id = {delivery.delivery: delivery for delivery in self.group.deliveries}
        self.notes: list[str] = []
        self._found_rows = f"select {names([*self.feed.columns, *LINEAGE])} from _found"

    def _condition(self, values: Mapping[str, object]) -> str:
        """Each supplier's rows are compared with the values as its own files would mean them."""
        named = str(values.get("_supplier", "")).strip()
        senders = [who for who in self.group.by_supplier if not named or (who or "").strip() == named]
        self._senders = (
            f"list_contains({text_list([*filter(None, senders)])}, _supplier)" if self.feed.has_suppliers else "true"
        )
        of_cells = {column: value for column, value in values.items() if column not in self.feed.supplier_column}
        by_condition, faults = defaultdict(list), []
        for supplier in senders or [None]:
            try:
                same = (
                    f"{name(column)} is not distinct from {_typed(self.feed.of(supplier), column, value)}"
                    for column, value in of_cells.items()
                )
                by_condition[" and ".join(same) or "true"].append(supplier or "")
            except UsageError as error:
                faults.append(error)
        if not by_condition:
            raise faults[0]
        if not self.feed.has_suppliers:
            return next(iter(by_condition))
        either = (f"({same} and list_contains({text_list(who)}, _supplier))" for same, who in by_condition.items())
        return f"({' or '.join(either)})"

    def _rows(self, sql: str) -> list[Row]:
        with self.session.errors():
            rows: list[Row] = self.session.db.sql(sql).to_arrow_table().to_pylist()
        return rows

    def versions(self) -> list[RowVersion]:
        versions = [
            *self._loaded(),
            *self._rejected(self.group.rejected_rows(), loaded=True),
            *self._in_failed_files(),
        ]
        return sorted(
            versions, key=lambda version: (self.by_id[version["delivery"]].position, version["row"]), reverse=True
        )

    def _with_supplier(self, rows: str) -> str:
        if not self.feed.has_suppliers:
            return rows
        statuses = self.group.steps.select("statuses")
        known = f"select delivery as _delivery, supplier as _supplier from ({statuses})"
        return f"from ({rows}) join ({known}) using (_delivery)"

    def _version(self, row: Row, verdict: str, why: str) -> RowVersion:
        delivery = self.by_id[row["_delivery"]]
        return RowVersion(
            verdict=verdict,
            why=why,
            file=delivery.file,
            line=row["_line"],
            row=row["_row"],
            delivery=delivery.delivery,
            supplier=delivery.supplier,
            received_at=delivery.received_at,
            values={column: row[column] for column in self.feed.columns if column in row},
        )

    def _loaded(self) -> Iterator[RowVersion]:
        group, db = self.group, self.session.db
        loads = sorted((entry for entry in group.entries if entry["kind"] == "load"), key=lambda load: load["number"])
        last = {load["delivery"]: (load["contract"], load["data"]) for load in loads}
        withdrawn = [
            last[delivery.delivery]
            for delivery in group.deliveries
            if delivery.status in ("retracted", "withdrawn") and delivery.last_load
        ]
        stored = self._with_supplier(
            f"from ({group.rows_of(group.deliveries)}) union all from ({group.rows_in(withdrawn)})"
        )
        with self.session.errors():
            keys = f"select distinct {names(self.key)} from ({stored}) where {self.where} order by all"
            db.execute(f"create or replace temp table _keys as {keys} limit {_MOST_KEYS + 1}")
            if len(self._rows("from _keys")) > _MOST_KEYS:
                raise UsageError(f"More than {_MOST_KEYS} keys fit. Give values for all of: {', '.join(self.key)}.")
            same = " and ".join(f"rows.{name(part)} is not distinct from _keys.{name(part)}" for part in self.key)
            db.execute(f"create or replace temp table _found as from ({stored}) as rows semi join _keys on {same}")

        steps = plain_rule(group).bind(loaded_rows=self._found_rows)
        winners = {self._key_of(row): row for row in self._rows(steps.select("winners"))}
        current = {self._key_of(row) for row in self._rows(steps.select("current_rows"))}
        for row in self._rows("from _found"):
            delivery, winner = self.by_id[row["_delivery"]], winners.get(self._key_of(row))
            if delivery.status != "loaded":
                yield self._version(row, delivery.status, status_reason(group, delivery))
            elif not winner or (winner["_delivery"], winner["_row"]) != (row["_delivery"], row["_row"]):
                yield self._version(row, "lost", self._why_lost(row, winner))
            elif self._key_of(row) in current:
                yield self._version(row, "current", "it won: no loaded version ranks above it")
            else:
                yield self._version(row, *self._why_gone(row))

    def _key_of(self, row: Row) -> tuple[Any, ...]:
        return tuple(row[part] for part in self.key)

    def _why_lost(self, row: Row, winner: Row | None) -> str:
        if not winner or not self.feed.key:
            return "a newer version of its file has loaded"
        other = f"{winner['_file']} line {winner['_line']}"
        if differing := next((column for column in self.feed.contract.order_by if row[column] != winner[column]), None):
            return f"{other} has a greater {differing}"
        return f"{other} {'is further down the file' if row['_delivery'] == winner['_delivery'] else 'came later'}"

    def _why_gone(self, row: Row) -> tuple[str, str]:
        this = f"where _delivery = {literal(row['_delivery'])} and _row = {row['_row']}"
        just = f"{self._found_rows} {this}"
        if self.feed.rule.deleted_when and self._rows(f"from _found {this} and (\n{self.feed.rule.deleted_when}\n)"):
            return "deleted", f"it won, but deleted_when is true of it: {self.feed.rule.deleted_when}"
        covering = self._rows(plain_rule(self.group).bind(loaded_rows=just).query(_FIRST_COVERING_FILES))
        files = [cover["file"] for cover in covering]
        return "covered", f"it won, but {' + '.join(files[:3])} came later, covers it, and leaves it out"

    def _rejected(self, rejects: str, loaded: bool) -> Iterator[RowVersion]:
        typed = ", ".join(
            f"try_cast((_record::json::map(varchar, varchar))[{literal(column)}] as {declared.sql_type})"
            f" as {name(column)}"
            for column, declared in self.feed.columns.items()
        )
        # A row with too many or too few cells has no columns, so its text is searched instead.
        cells = " and ".join(
            f"contains(',' || _value || ',', {literal(f',{value},')})"
            for column, value in self.given.items()
            if column != "_supplier"
        )
        rows = self._rows(
            "from (select _delivery, _file, _row, _line, column_name as _column, value as _value, reason as _reason, "
            f"{', '.join([typed, *self.feed.supplier_column])} from ({self._with_supplier(rejects)})) "
            f"where ({self.where}) or (_column is null and {cells or 'true'} and {self._senders}) "
            "order by _row, _column"
        )
        for row in rows:
            status = self.by_id[row["_delivery"]].status
            if not loaded or self.by_id[row["_delivery"]].data:
                value = "" if row["_value"] is None else f" {shown(row['_value'])}"
                why = f"{row['_column'] or 'the row'}{value} {row['_reason']}"
                yield self._version(row, "rejected", why if status == "loaded" else f"{why} (the file is {status})")

    def _in_failed_files(self) -> Iterator[RowVersion]:
        """A failed file stores no rows, so its raw copy is read again with the limits lifted."""
        failed = [
            delivery for delivery in self.group.deliveries if delivery.error and delivery.raw and not delivery.data
        ]
        if len(failed) > _MOST_FAILED:
            self.notes.append(f"{counted(len(failed) - _MOST_FAILED, 'older failed file')} were not searched.")
        if pending := sum(delivery.status == "pending" for delivery in self.group.deliveries):
            self.notes.append(f"Not searched, since not loaded yet: {counted(pending, 'delivery')}.")
        lifted = {"max_bad_rows": "100%", "duplicate_keys": "last", "min_rows": 0, "max_window": None}
        for delivery in failed[-_MOST_FAILED:]:
            lenient = self.feed.of(delivery.supplier).contract.changed(**lifted, extra_columns="ignore")
            with self.session.lake.scratch(beside_lake=False) as scratch:
                lineage = Lineage(
                    delivery.delivery, delivery.file, delivery.received_at or delivery.modified_at, delivery.supplier
                )
                try:
                    raw = self.session.lake.fetch(delivery.raw, scratch)
                    result = convert_raw_copy(Pipeline(lenient, self.session.config.folder), raw, lineage, scratch)
                except (Archived, UsageError) as error:  # Someone who only reads the lake need not have its keys.
                    self.notes.append(f"{delivery.file} failed and was not searched. {error}")
                    continue
                if not result.data:
                    self.notes.append(f"{delivery.file} failed and cannot be read, so it may or may not have this key.")
                    continue
                for row in self._rows(
                    f"from ({self._with_supplier(f'from {parquet_file(result.data)}')}) where {self.where}"
                ):
                    yield self._version(row, "failed", f"the row is good, but its file failed: {delivery.error}")
                if result.rejects:
                    yield from self._rejected(f"from {parquet_file(result.rejects)}", loaded=False)
