"""Tells SQL that reads only the lake's views from SQL that could reach a file, a server or a secret.

Other SQL is not stored in a lake, since it may have a password in it. Nor is it run if it is found there, since
whoever can write to a lake must get no access to the machines that read it.
"""

import re

from appendload.rule.parsing import Node, nodes, parse, references

_QUERIES = {"SELECT_NODE", "SET_OPERATION_NODE", "CTE_NODE", "RECURSIVE_CTE_NODE"}
_TABLE_FUNCTIONS = re.compile(r"range|generate_series|unnest|json_each|json_tree|[\w-]+_(as_of|changes)")
_READ_THE_MACHINE = {"getenv", "current_setting", "getvariable"}


def query_stays_in_lake(sql: str) -> bool:
    tree = parse(sql)
    if tree["error"] or len(tree["statements"]) != 1:
        return False
    return all(map(_is_safe, nodes(tree))) and not references(sql).anything


def expression_stays_in_lake(sql: str) -> bool:
    """It must parse without brackets too, or it could close those that it is put in."""
    return query_stays_in_lake(f"select (\n{sql}\n)") and not parse(f"select {sql}")["error"]


def _is_safe(node: Node) -> bool:
    kind = str(node.get("type"))
    if kind == "TABLE_FUNCTION":
        return bool(_TABLE_FUNCTIONS.fullmatch(node["function"].get("function_name", "").lower()))
    if kind in ("BASE_TABLE", "SHOW_REF"):  # DuckDB takes a name with a dot in it for a file's.
        return not node.get("schema_name") and bool(re.fullmatch(r"[\w -]*", node.get("table_name", "")))
    if kind.endswith("_NODE"):
        return kind in _QUERIES
    return str(node.get("function_name")).lower() not in _READ_THE_MACHINE
