"""SQL that reads exactly the named Parquet objects."""

from collections.abc import Iterable
from typing import BinaryIO

import duckdb
import pyarrow as pa

from appendload.errors import AppendloadError
from appendload.rule import literal, name
from appendload.rule.engine import exact_path, text_list
from appendload.store import Lake
from appendload.store.lake_cache import LakeCache

SCHEMA = "_appendload"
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


class _OpenFiles:
    """Keeps files open for as long as any cursor can read them.

    It looks like an Arrow table, so that a view can keep it alive until the database is gone.
    """

    def __init__(self) -> None:
        self.files: list[BinaryIO] = []

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.table({"nothing": pa.array([], pa.bool_())}).__arrow_c_stream__()

    def close(self) -> None:
        for file in self.files:
            file.close()

    __del__ = close


class Scans:
    def __init__(self, db: duckdb.DuckDBPyConnection, lake: Lake, is_lasting: bool, by_address: bool) -> None:
        self.lake, self._is_lasting, self._by_address = lake, is_lasting, by_address
        self._root = lake.store.url if by_address or lake.store.root else "lake://"
        self.fetches_early = True
        """Whether loads may be read while a view is bound, to make its queries quicker."""
        self.faults: list[AppendloadError] = []
        """Errors of the store, which DuckDB passes on only as text."""
        self.opened: dict[str, str] = {}
        """The path by which DuckDB reads each object that is kept open."""
        self._files = _OpenFiles()
        db.execute(f"create schema {SCHEMA}; use {SCHEMA}")
        db.from_arrow(self._files).create_view("open_files")
        db.execute("use main")
        self._remote = None
        if lake.store.root is None:
            from appendload.query.remote import FilesByAddress, RemoteFiles

            self._remote = (FilesByAddress if by_address else RemoteFiles)(lake, self.faults.append)
            db.register_filesystem(self._remote)

    def close(self) -> None:
        self._files.close()
        if self._remote:
            self._remote.stop()

    def _read_from(self, key: str, file: BinaryIO) -> None:
        """From now on the object is read from this open file, so it may be removed without harm."""
        self._files.files.append(file)
        self.opened[key] = self._root + key if self._by_address else f"/dev/fd/{file.fileno()}"

    def open_cached(self, cache: LakeCache, key: str | None, only_in_part: bool = False) -> str | None:
        """The path from which a cache's object is now read, or None if it cannot be had.

        A large object on S3 is read in parts, as they are needed. A lasting session cannot rely on that, since the
        object may be swept. It fetches the whole, or with `only_in_part` does without.
        """
        if not key or key in self.opened:
            return self.opened.get(key or "")
        if self._remote and cache.is_costly_to_fetch(key):
            if not self._is_lasting and (partly := cache.in_parts(key)):
                self._remote.read_in_parts(key, partly)
                self.opened[key] = self._root + key
                return self.opened[key]
            if only_in_part:
                return None
        if file := cache.open(key):
            self._read_from(key, file)
        return self.opened.get(key)

    def of(self, keys: Iterable[str], types: Types, fetch_now: bool = False) -> str:
        """A table function over objects with these types. Unless `fetch_now`, each is fetched when it is read."""
        listed = list(keys)
        if self._remote:
            self._remote.expect(listed)
            for key in (key for key in listed if fetch_now and key not in self.opened):
                self._read_from(key, self.lake.open(key))
        root = exact_path(self._root)
        paths = text_list([exact_path(self.opened[key]) if key in self.opened else root + key for key in listed])
        schema = ", ".join(
            f"{literal(column)}: {{name: {literal(column)}, type: {literal(kind)}, default_value: null}}"
            for column, kind in types.items()
        )
        return f"read_parquet({paths}, hive_partitioning = false, schema = map {{{schema}}})"
