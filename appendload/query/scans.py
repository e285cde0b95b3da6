"""SQL that reads exactly the named Parquet objects."""

from collections.abc import Iterable

import duckdb

from appendload.errors import AppendloadError
from appendload.rule import literal, name
from appendload.rule.engine import exact_path
from appendload.store import Lake

Types = dict[str, str]  # Column -> DuckDB type.

REJECTS = {
    **dict.fromkeys(["_delivery", "_file"], "varchar"),
    **dict.fromkeys(["_row", "_line"], "bigint"),
    **dict.fromkeys(["column_name", "value", "reason", "_record"], "varchar"),
}


def no_rows(types: Types, error: str | None = None) -> str:
    """An empty relation; or one that raises when it is read, so that a fault never passes for "no rows"."""
    columns = ", ".join(f"null::{kind} as {name(column)}" for column, kind in types.items())
    if error is None:
        return f"select {columns} where false"
    # The optimizer would fold a filter on a constant null away, and the error with it.
    columns = ", ".join(f"fault::{kind} as {name(column)}" for column, kind in types.items())
    return f"select {columns} from (select error({literal(error)})::varchar as fault) where fault is not null"


class Scans:
    def __init__(self, db: duckdb.DuckDBPyConnection, lake: Lake) -> None:
        self.lake = lake
        self.faults: list[AppendloadError] = []
        """Errors of the store, which DuckDB passes on only as text."""
        self._remote = None
        if lake.store.root is None:
            from appendload.query.remote import RemoteFiles

            self._remote = RemoteFiles(lake, self.faults.append)
            db.register_filesystem(self._remote)

    def of(self, keys: Iterable[str], types: Types) -> str:
        """A table function over objects that all have these types. Binding it opens none of them."""
        listed = list(keys)
        if self._remote:
            self._remote.expect(listed)
        prefix = "lake://" if self._remote else exact_path(self.lake.store.url)
        paths = ", ".join(literal(prefix + key) for key in listed)
        schema = ", ".join(
            f"{literal(column)}: {{name: {literal(column)}, type: {literal(kind)}, default_value: null}}"
            for column, kind in types.items()
        )
        return f"read_parquet([{paths}], hive_partitioning = false, schema = map {{{schema}}})"
