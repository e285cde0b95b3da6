"""Reads a table's SQL, to tell when a build may be skipped, and when only some partitions need rebuilding."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from appendload.config import Config
from appendload.rule import names, scratch_cursor

Node = dict[str, Any]
_BARE_CLOCKS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}
_ALSO_UNSTEADY = {"age", "ago", "current_setting", "getvariable", "pg_conf_load_time", "pg_postmaster_start_time"}
_PURE_TABLES = {"range", "generate_series", "unnest"}
_ACROSS_ROWS = {"WINDOW": "a window function", "SUBQUERY": "a subquery"}


class NotByPartition(Exception):
    """Says what in the SQL could make one partition depend on another's rows."""


def _call(function: str, text: str) -> Any:
    with scratch_cursor() as db:
        return db.execute(f"select {function}(?)", [text]).fetchall()[0][0]


def _parse(sql: str) -> Node:
    return dict(json.loads(_call("json_serialize_sql", sql)))


def _nodes(tree: Any) -> Iterator[Node]:
    if isinstance(tree, dict):
        yield tree
    for inner in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _nodes(inner)


@cache
def _unsteady() -> set[str]:
    """DuckDB also marks whatever uses the time zone, such as `+` and `date_trunc`. Ours is always UTC."""
    marked = "stability = 'VOLATILE' or (stability <> 'CONSISTENT' and parameter_types = [])"
    with scratch_cursor() as db:
        found = db.execute(f"select function_name from duckdb_functions() where {marked}").fetchall()
    return {name for (name,) in found}.union(_BARE_CLOCKS, _ALSO_UNSTEADY) - {"error"}


def is_steady(sql: str, views: set[str]) -> bool:
    """Whether its result depends on these views alone, and on no clock, chance or outside file."""
    tree = _parse(sql)
    known = (
        views
        | _PURE_TABLES
        | {cte["key"].lower() for node in _nodes(tree) for cte in node.get("cte_map", {}).get("map", ())}
    )
    for node in _nodes(tree):
        read = (
            node.get("table_name")
            if node.get("type") == "BASE_TABLE"
            else node.get("function", {}).get("function_name")
        )
        called, bare = node.get("function_name", "").lower(), node.get("column_names", [""])[-1].lower()
        if (read and read.lower() not in known) or called in _unsteady() or bare in _BARE_CLOCKS or node.get("sample"):
            return False
    return not tree["error"]


def partitioned_inputs(config: Config, sql: str, column: str) -> str:
    """A SELECT of each input row's `_partition`, and a `_hash` of the columns that the SQL uses.

    Raises unless each output row comes only from input rows that have its partition value.
    """
    tree = _parse(sql)
    select = tree["statements"][0]["node"]
    source, nodes = select.get("from_table", {}), list(_nodes(select))
    feed = next((name for name in config.feeds if name.lower() == source.get("table_name", "").lower()), None)
    if select["type"] != "SELECT_NODE" or select["cte_map"]["map"] or not feed or source["column_name_alias"]:
        raise NotByPartition("it does not select straight from one feed")
    if across := next((_ACROSS_ROWS[node["class"]] for node in nodes if node.get("class") in _ACROSS_ROWS), None):
        raise NotByPartition(f"it has {across}")
    if any(one["type"] != "ORDER_MODIFIER" and one.get("distinct_on_targets") != [] for one in select["modifiers"]):
        raise NotByPartition("it has LIMIT or DISTINCT ON")
    if len(select["group_sets"]) > 1 or any(node.get("class") == "COLLATE" for node in nodes):
        raise NotByPartition("it has grouping sets or a collation")
    items = select["select_list"]
    named = [item for item in items if (item["alias"] or item.get("column_names", [""])[-1]).lower() == column.lower()]
    if len(named) != 1 or any(node.get("class") == "STAR" for node in _nodes(items)):
        raise NotByPartition(f"it has a *, or does not select {column} by name")

    # Anything else that is named may be the whole row, so then every column counts.
    mentioned = {node["column_names"][-1].lower() for node in nodes if node.get("class") == "COLUMN_REF"}
    columns = {one.lower() for one in (*config.feeds[feed].columns, "_received_at", "_file", "_row", "_delivery")}
    whole = {feed.lower(), source["alias"].lower()} & mentioned or any(
        node.get("class") in ("STAR", "POSITIONAL_REFERENCE") for node in nodes
    )
    used = names(sorted(columns if whole else columns & mentioned))
    probe = _parse(f"select 1, hash({used or '_row'}) as _hash")["statements"][0]["node"]
    probe |= {"from_table": source, "select_list": [named[0] | {"alias": "_partition"}, probe["select_list"][1]]}
    tree["statements"][0]["node"] = probe
    return str(_call("json_deserialize_sql", json.dumps(tree)))
