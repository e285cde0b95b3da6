"""Tells a mistake in the SQL from a fault of the lake, given only DuckDB's message."""

import re
from collections.abc import Callable

import duckdb

from appendload.errors import AppendloadError, DataError, StoreError, UsageError, raise_if_out_of_memory
from appendload.query.scans import Scans
from appendload.rule import sql_error
from appendload.text import printable_lines

_LAKE_OBJECT = re.compile(r"/(data|rejects|cache)/\S+-[0-9a-f]{16}\.parquet")
_MISTAKES_IN_SQL = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException)
_UNKNOWN_TABLE = re.compile(r'Table (?:Function )?with name "?(.+?)"? does not exist')


def unknown_table(error: Exception) -> str | None:
    """The table that DuckDB could not find, if that is what it says."""
    found = _UNKNOWN_TABLE.search(str(error))
    return found[1] if found else None


def explained(
    error: Exception, scans: Scans, why_missing: Callable[[str], AppendloadError], users_sql: bool
) -> AppendloadError:
    """The error to raise in place of DuckDB's. Only for the user's own SQL does it quote the line."""
    raise_if_out_of_memory(error)
    if scans.faults:
        return scans.faults[0]
    message = sql_error(error)
    for key, path in scans.opened.items():
        message = re.sub(rf"{re.escape(path)}\b", f"{scans.lake.store.url}{key}".replace("\\", "/"), message)
    if "appendload verify" in message:
        return DataError(message)
    if _LAKE_OBJECT.search(message) and not isinstance(error, _MISTAKES_IN_SQL):
        return DataError(f"{message} Run `appendload verify --deep --repair`.")
    if "No space left" in message:
        return StoreError(message)
    if table := unknown_table(error):
        return why_missing(table)
    return UsageError(printable_lines(str(error)) if users_sql else message)
