"""Looks into SQL that a user wrote, with DuckDB's own parser. Names come back in lower case, as SQL ignores case."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import duckdb

from appendload.rule.engine import scratch_cursor

Node = dict[str, Any]
_CATALOG_SCHEMAS = ("information_schema", "pg_catalog")
_CATALOG_PREFIXES = ("duckdb_", "sqlite_", "pg_", "pragma_")
_TAKE_A_TABLE_NAME = ("query_table", "histogram", "histogram_values")


@dataclass(frozen=True)
class References:
    """The tables, views and table functions that some SQL reads."""

    names: frozenset[str] = frozenset()
    anything: bool = False
    """It lists the catalog, or works out a table's name as it runs, so it may need every view."""

    def __or__(self, other: "References") -> "References":
        return References(self.names | other.names, self.anything or other.anything)


def parse(sql: str) -> Node:
    """The syntax tree. Its `error` is true unless the text is one or more SELECT statements."""
    with scratch_cursor() as db:
        [(tree,)] = db.execute("select json_serialize_sql(?)", [sql]).fetchall()
    try:
        return dict(json.loads(tree))
    except RecursionError:  # It is nested more deeply than Python can read.
        return {"error": True}


def nodes(tree: Any) -> Iterator[Node]:
    """Every node of a syntax tree."""
    waiting = [tree]
    while waiting:
        inner = waiting.pop()
        if isinstance(inner, dict):
            yield inner
            waiting += reversed(inner.values())
        elif isinstance(inner, list):
            waiting += reversed(inner)


def statements(sql: str) -> list[duckdb.Statement]:
    """Raises `duckdb.Error` for a syntax error."""
    with scratch_cursor() as db:
        return db.extract_statements(sql)


def _tokens(sql: str) -> list[tuple[int, str, str]]:
    """Each token but the comments: the byte at which it starts, its kind, and its text."""
    encoded, found = sql.encode(errors="replace"), duckdb.tokenize(sql)
    ends = [start for start, _ in found[1:]] + [len(encoded)]
    tokens = (
        (start, kind.name, encoded[start:end].decode(errors="replace").strip())
        for (start, kind), end in zip(found, ends, strict=False)
    )
    return [token for token in tokens if token[1] != "comment"]


def without_final_semicolon(sql: str) -> str:
    """The statement in a form that can stand inside brackets, if the closing one is on a new line."""
    tokens = _tokens(sql)
    while tokens and tokens[-1][1] == "operator" and tokens[-1][2].startswith(";"):
        sql = sql.encode()[: tokens.pop()[0]].decode()
    return sql.strip()


def ends_with_semicolon(sql: str) -> bool:
    """One inside a string or a comment does not count."""
    return without_final_semicolon(sql) != sql.strip()


@lru_cache(maxsize=512)
def columns_in(expression: str) -> frozenset[str]:
    tree = parse(f"select (\n{expression}\n)")
    named = (node["column_names"] for node in nodes(tree) if node.get("class") == "COLUMN_REF")
    return frozenset(part.lower() for parts in named for part in parts)


@lru_cache(maxsize=512)
def references(sql: str) -> References:
    """What the SQL reads. With a syntax error it reads nothing, and running it reports the error."""
    try:
        parsed = statements(sql)
    except duckdb.Error:
        return References()
    found = References()
    for statement in parsed:
        tree = parse(statement.query)
        found |= _named_in(statement) if tree["error"] else _read_by(tree, frozenset())
    return found


def _named_in(statement: duckdb.Statement) -> References:
    """DuckDB gives a tree only for SELECT. In COPY, CREATE and the like, any name could be a table's."""
    names = set()
    for _, kind, text in _tokens(statement.query):
        if kind in ("identifier", "keyword"):
            names.add((text[1:-1].replace('""', '"') if text.startswith('"') else text).lower())
    indirect = any(name in ("query", "query_table", *_CATALOG_SCHEMAS) or _is_catalog(name) for name in names)
    whole_database = statement.type.name in ("PRAGMA", "CALL", "EXPORT", "COPY_DATABASE")
    return References(frozenset(names), indirect or whole_database)


def _is_catalog(name: str) -> bool:
    return name.startswith(_CATALOG_PREFIXES)


def _read_by(tree: Any, own: frozenset[str]) -> References:
    """`own` are the names that a WITH clause has defined at this point. They hide the views of the same names."""
    found = References()
    waiting = [(tree, own)]
    while waiting:
        node, own = waiting.pop()
        if isinstance(node, list):
            waiting += [(inner, own) for inner in node]
        if not isinstance(node, dict):
            continue
        if node.get("type") == "RECURSIVE_CTE_NODE":
            own |= {node["cte_name"].lower()}
        for step in node.get("cte_map", {}).get("map", ()):
            waiting.append((step["value"], own))
            own |= {step["key"].lower()}
        found |= _read_at(node, own)
        waiting += [(inner, own) for key, inner in node.items() if key != "cte_map" and isinstance(inner, dict | list)]
    return found


def _read_at(node: Node, own: frozenset[str]) -> References:
    kind = node.get("type")
    if kind == "TABLE_FUNCTION":
        return _read_by_function(node["function"], own)
    if kind == "SHOW_REF" and node["show_type"] not in ("SHOW", "DESCRIBE", "SUMMARY"):
        return References(anything=True)
    if kind in ("BASE_TABLE", "SHOW_REF") and node.get("table_name"):
        name, schema = node["table_name"].lower(), node.get("schema_name", "").lower()
        if name in own and not schema:
            return References()
        return References(frozenset([name]), schema in _CATALOG_SCHEMAS or _is_catalog(name))
    return References()


def _read_by_function(call: Node, own: frozenset[str]) -> References:
    name = call.get("function_name", "").lower()
    found = References(frozenset([name]), _is_catalog(name))
    if name not in ("query", *_TAKE_A_TABLE_NAME) or not call["arguments"]:
        return found
    first = call["arguments"][0]["expression"]
    if first["class"] == "COLUMN_REF" and name != "query":
        return found | References(frozenset([first["column_names"][-1].lower()]))
    if first["class"] != "CONSTANT":
        return found | References(anything=True)
    text = first["literal"]["text"]
    inner = references(text if name == "query" else f"from {text}")
    return found | inner if inner.names else found | References(anything=True)
