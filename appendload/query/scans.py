"""SQL that reads exactly the named Parquet objects."""

from collections.abc import Iterable
from typing import BinaryIO

import duckdb
import pyarrow as pa

from appendload.errors import AppendloadError
from appendload.rule import literal, name
from appendload.rule.engine import exact_path
from appendload.store import Lake
from appendload.store.derived import Derived

SCHEMA = "_appendload"
_LONG_LIST = 16
Types = dict[str, str]  # Column -> DuckDB type.

REJECTS = {
    **dict.fromkeys(["_delivery", "_file"], "varchar"),
    **dict.fromkeys(["_row", "_line"], "bigint"),
    **dict.fromkeys(["column_name", "value", "reason", "_record"], "varchar"),
}


def no_rows(types: Types, error: str | None = None, when: str = "") -> str:
    """An empty relation; or one that raises when it is read, so that a fault never passes for "no rows".

    With `when`, a FROM clause, it raises only if that has rows.
    """
    columns = ", ".join(f"null::{kind} as {name(column)}" for column, kind in types.items())
    if error is None:
        return f"select {columns} where false"
    # The optimizer would fold a filter on a constant null away, and the error with it.
    columns = ", ".join(f"fault::{kind} as {name(column)}" for column, kind in types.items())
    return f"select {columns} from (select error({literal(error)})::varchar as fault {when}) where fault is not null"


def _text_list(texts: list[str]) -> str:
    """Thousands of literals take seconds to parse and bind, and one that is split takes no time."""
    if len(texts) > _LONG_LIST and (joined := "|".join(texts)).count("|") == len(texts) - 1:
        return f"string_split({literal(joined)}, '|')"
    return f"[{', '.join(map(literal, texts))}]"


class _OpenFiles:
    """It poses as a table. A view on it then keeps the files open for as long as any cursor can read them."""

    def __init__(self) -> None:
        self.files: list[BinaryIO] = []

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.table({"nothing": pa.array([], pa.bool_())}).__arrow_c_stream__()

    def __del__(self) -> None:
        for file in self.files:
            file.close()


class Scans:
    def __init__(self, db: duckdb.DuckDBPyConnection, lake: Lake) -> None:
        self.lake = lake
        self.faults: list[AppendloadError] = []
        """Errors of the store, which DuckDB passes on only as text."""
        self.held: dict[str, str] = {}
        """The path by which DuckDB reads each object that is held open."""
        self._files = _OpenFiles()
        db.execute(f"create schema {SCHEMA}; use {SCHEMA}")
        db.from_arrow(self._files).create_view("open_files")
        db.execute("use main")
        self._remote = None
        if lake.store.root is None:
            from appendload.query.remote import RemoteFiles

            self._remote = RemoteFiles(lake, self.faults.append)
            db.register_filesystem(self._remote)

    def hold(self, key: str, file: BinaryIO) -> None:
        """From now on the object is read from this open file, so it may be removed without harm."""
        self._files.files.append(file)
        self.held[key] = f"/dev/fd/{file.fileno()}"

    def hold_derived(self, derived: Derived, key: str | None) -> str | None:
        """The path from which a cache's object is now read, or None if it cannot be had."""
        if key and (file := derived.open(key)):
            self.hold(key, file)
        return self.held.get(key or "")

    def of(self, keys: Iterable[str], types: Types, at_hand: bool = False) -> str:
        """A table function over objects that all have these types. Only `at_hand` fetches them now."""
        listed = list(keys)
        if self._remote:
            self._remote.expect(listed)
            for key in (key for key in listed if at_hand and key not in self.held):
                self.hold(key, self.lake.open(key))
        prefix = "lake://" if self._remote else exact_path(self.lake.store.url)
        paths = _text_list([self.held.get(key) or prefix + key for key in listed])
        schema = ", ".join(
            f"{literal(column)}: {{name: {literal(column)}, type: {literal(kind)}, default_value: null}}"
            for column, kind in types.items()
        )
        return f"read_parquet({paths}, hive_partitioning = false, schema = map {{{schema}}})"
