"""Chooses, for each of DuckDB's types, one that the table's format has and that holds the same values."""

from typing import Any

import duckdb
from duckdb import sqltypes
from duckdb.sqltypes import DuckDBPyType

from appendload.errors import UsageError
from appendload.rule import literal, name
from appendload.text import shown

_KEPT = ("boolean", "integer", "bigint", "float", "double", "decimal", "date", "timestamp", "blob")
_WIDENED = {
    **dict.fromkeys(("tinyint", "smallint", "utinyint", "usmallint", "null", '"null"'), sqltypes.INTEGER),
    **dict.fromkeys(("hugeint", "uhugeint", "bignum"), duckdb.decimal_type(38, 0)),
    **dict.fromkeys(("varchar", "enum", "uuid"), sqltypes.VARCHAR),
    **dict.fromkeys(("timestamp_s", "timestamp_ms"), sqltypes.TIMESTAMP),
    "uinteger": sqltypes.BIGINT,
    "ubigint": duckdb.decimal_type(20, 0),
    "timestamp with time zone": sqltypes.TIMESTAMP_TZ,
}


def stored_type(column: str, given: DuckDBPyType, format_name: str) -> DuckDBPyType:
    def stored(inner: Any) -> DuckDBPyType:
        return stored_type(column, inner, format_name)

    if given.id in _KEPT or (given.id == "time" and format_name == "Iceberg"):
        return given
    if given.id in _WIDENED:
        return _WIDENED[given.id]
    if given.id in ("list", "array"):
        return duckdb.list_type(stored(given.children[0][1]))
    if given.id == "map":
        return duckdb.map_type(stored(given.children[0][1]), stored(given.children[1][1]))
    if given.id == "struct" and given.children and all(field for field, _ in given.children):
        return duckdb.struct_type({field: stored(inner) for field, inner in given.children})
    raise UsageError(
        f"The column {shown(column)} has the type {given}, which {format_name} cannot hold exactly. "
        "Publish a view that casts it, for example to varchar."
    )


def converted(column: str, given: DuckDBPyType, stored: DuckDBPyType) -> str:
    """The SQL for a column's value in the stored type."""
    value = name(column)
    if stored.id == "varchar":  # With a collation, texts that differ would count as one.
        return f"decode(encode({value}::varchar))"
    if stored.id == "decimal" and given.id != "decimal":
        fault = literal(f"The column {shown(column)} has a number of over 38 digits. Cast it to varchar in the view.")
        return f"coalesce(try_cast({value} as {stored}), if({value} is null, null, error({fault})))"
    return f"{value}::{stored}"


def hashed(column: str, stored: DuckDBPyType) -> str:
    """What to hash for a column. DuckDB's hash takes -0.0 for 0.0, and an empty list for a null one."""
    if stored.id in ("float", "double"):
        return f"{name(column)}, signbit({name(column)})"
    return f"encode({name(column)}::varchar)" if stored.id in ("list", "map", "struct") else name(column)
