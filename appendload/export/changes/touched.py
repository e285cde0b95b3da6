"""Narrows two states of a feed to the rows in which they can differ, so that the cost follows what changed.

A key's fate depends only on its own rows and on the batches that cover them. So a key can have changed only if a load
that came or went has it, or a batch that came or went reaches it. A condition on key columns alone leaves all of a
key's rows in or all of them out, and can be applied before ranking. In a feed without a key, any condition can.
"""

import uuid
from dataclasses import dataclass
from typing import Any

from appendload.ledger import Delivery
from appendload.query import Group, candidates, plain_rule, shortcut
from appendload.query.scans import SCHEMA
from appendload.rule import literal, name, names
from appendload.rule.engine import text_list

# A batch is known by its first load, because positions shift when a late file comes.
_COVERS = """
select coverage.* exclude (_position), loads.data as _first_load
from {{ ref("coverage") }}
join {{ ref("loaded_deliveries") }} as loads on loads.position = coverage._position
"""


@dataclass(frozen=True)
class Touched:
    conditions: tuple[str, ...] = ()
    suppliers: tuple[str, ...] = ()
    """Empty means any."""

    def within(self, rows: str) -> str:
        return f"select * from (\n{rows}\n) as _rows where {' and '.join(self.conditions) or 'true'}"

    def current(self, group: Group) -> str:
        steps = shortcut(group)
        inputs = {step: steps.bound[step].sql for step in ("loaded_rows", "checkpoint") if step in steps.bound}
        rows = self.within(steps.bind(**{step: self.within(sql) for step, sql in inputs.items()}).select("current"))
        return rows + (f" and _supplier in {text_list(list(self.suppliers))}" if self.suppliers else "")


def touched(earlier: Group, later: Group) -> Touched | None:
    """None if no row can have changed."""
    before, after = _counting(earlier), _counting(later)
    if [data for data in before if data in after] != [data for data in after if data in before]:
        return Touched()
    loads = [
        delivery
        for data, delivery in (before | after).items()
        if delivery.rows and not (data in before and data in after)
    ]
    covers = _changed_covers(earlier, later)
    if not loads and not covers:
        return None
    feed, rows = later.feed, later.rows_of(loads)
    suppliers = {delivery.supplier for delivery in loads} | {cover.get("_supplier") for cover in covers}
    if covers:
        conditions = _reached(later, rows, covers)
    elif feed.key:
        conditions = _with_keys_of(later, rows)
    else:
        conditions = [f"_delivery in (select unnest({text_list([delivery.delivery for delivery in loads])}))"]
    return Touched(tuple(conditions), tuple(sorted(filter(None, suppliers))))


def _counting(group: Group) -> dict[str | None, Delivery]:
    """Without a key, a file's new version also ends the rows of its old one, and only `candidates` shows that."""
    return {delivery.data: delivery for delivery in (group.loaded if group.feed.key else candidates(group))}


def _changed_covers(earlier: Group, later: Group) -> list[dict[str, Any]]:
    """With every value as text."""
    if not later.feed.rule.covers:
        return []
    before, after = (f"(select * from ({plain_rule(group).query(_COVERS)}))" for group in (earlier, later))
    differing = f"({before} except {after}) union all ({after} except {before})"
    return list(later.db.sql(f"select columns(*)::varchar from ({differing})").to_arrow_table().to_pylist())


def _reached(group: Group, rows: str, covers: list[dict[str, Any]]) -> list[str]:
    """Ranges that take in these rows, and all that these batches cover."""
    feed, rule = group.feed, group.feed.rule
    bounds = {column: [cover[column] for cover in covers] for column in rule.scope}
    if rule.window and all(cover["_snapshot"] == "false" for cover in covers):
        bounds[rule.window] = [cover[end] for cover in covers for end in ("_least", "_greatest")]
    conditions = []
    for column, values in bounds.items():
        if column in feed.key or not feed.key:
            listed = ", ".join("null" if value is None else literal(value) for value in set(values))
            covered = f"select unnest([{listed}]::varchar[])::{feed.columns[column].sql_type}"
            conditions.append(_range(group, column, f"(select {name(column)} from ({rows}) union all {covered})"))
    return conditions


def _with_keys_of(group: Group, rows: str) -> list[str]:
    """The ranges let DuckDB skip whole files and row groups."""
    key, table = group.feed.key, f"{SCHEMA}.touched_{uuid.uuid4().hex}"
    group.db.execute(f"create table {table} as select {names(key)} from ({rows})")
    same = " and ".join(f"_touched.{name(column)} is not distinct from _rows.{name(column)}" for column in key)
    ranges = [_range(group, column, table) for column in key]
    return [*ranges, f"exists (select 1 from {table} as _touched where {same})"]


def _range(group: Group, column: str, relation: str) -> str:
    value, kind = name(column), group.feed.columns[column].sql_type
    query = f"select min({value})::varchar, max({value})::varchar, count(*) > count({value}) from {relation}"
    [(least, greatest, has_null)] = group.db.execute(query).fetchall()
    inside = "false" if least is None else f"{value} between {literal(least)}::{kind} and {literal(greatest)}::{kind}"
    return f"({inside} or {value} is null)" if has_null else inside
