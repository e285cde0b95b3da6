"""Reads a table's SQL, to tell whether only some of its partitions need rebuilding."""

from appendload.config import Config
from appendload.rule import names
from appendload.rule.parsing import nodes, parse, unparse

_ACROSS_ROWS = {"WINDOW": "a window function", "SUBQUERY": "a subquery"}


class NotByPartition(Exception):
    """Says what in the SQL could make one partition depend on another's rows."""


def partitioned_inputs(config: Config, sql: str, column: str) -> str:
    """A SELECT of each input row's `_partition`, and a `_hash` of the columns that the SQL uses.

    Raises unless each output row comes only from input rows that have its partition value.
    """
    tree = parse(sql)
    select = tree["statements"][0]["node"]
    source, parts = select.get("from_table", {}), list(nodes(select))
    feed = next((name for name in config.feeds if name.lower() == source.get("table_name", "").lower()), None)
    if select["type"] != "SELECT_NODE" or select["cte_map"]["map"] or not feed or source["column_name_alias"]:
        raise NotByPartition("it does not select straight from one feed")
    if across := next((_ACROSS_ROWS[node["class"]] for node in parts if node.get("class") in _ACROSS_ROWS), None):
        raise NotByPartition(f"it has {across}")
    if any(one["type"] != "ORDER_MODIFIER" and one.get("distinct_on_targets") != [] for one in select["modifiers"]):
        raise NotByPartition("it has LIMIT or DISTINCT ON")
    if len(select["group_sets"]) > 1 or any(node.get("class") == "COLLATE" for node in parts):
        raise NotByPartition("it has grouping sets or a collation")
    items = select["select_list"]
    named = [item for item in items if (item["alias"] or item.get("column_names", [""])[-1]).lower() == column.lower()]
    if len(named) != 1 or any(node.get("class") == "STAR" for node in nodes(items)):
        raise NotByPartition(f"it has a *, or does not select {column} by name")

    # Anything else that is named may be the whole row, so then every column counts.
    mentioned = {node["column_names"][-1].lower() for node in parts if node.get("class") == "COLUMN_REF"}
    lineage = ("_received_at", "_file", "_row", "_delivery", *config.feeds[feed].supplier_column)
    columns = {one.lower() for one in (*config.feeds[feed].columns, *lineage)}
    whole = {feed.lower(), source["alias"].lower()} & mentioned or any(
        node.get("class") in ("STAR", "POSITIONAL_REFERENCE") for node in parts
    )
    used = names(sorted(columns if whole else columns & mentioned))
    probe = parse(f"select 1, hash({used or '_row'}) as _hash")["statements"][0]["node"]
    probe |= {"from_table": source, "select_list": [named[0] | {"alias": "_partition"}, probe["select_list"][1]]}
    tree["statements"][0]["node"] = probe
    return unparse(tree)
