"""Keeps what is asked for again and again as sorted tables, so that a page costs a look-up and not the whole rule.

They belong to one moment of the lake, and count against `memory_limit`. Beyond it they spill to disk.
"""

import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from appendload.query.scans import SCHEMA
from appendload.rule import names

_MOST_KEPT, _MOST_ROWS, _MOST_COUNTED = 8, 20_000_000, 1000


class Copies:
    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self._db, self._lock = db, threading.Lock()
        self._asked, self._readers = Counter[str](), Counter[str | None]()
        self._tables: dict[str, str | None] = {}
        """The least recently used first. None while it is being made, or if it could not be."""

    @contextmanager
    def of(self, db: duckdb.DuckDBPyConnection, source: str, order: list[str], after: int) -> Iterator[str]:
        """What to read in place of `source`. The copy is made on `db` when that is asked for the `after`th time."""
        with self._lock:
            if len(self._asked) > _MOST_COUNTED:
                self._asked.clear()
            self._asked[source] += 1
            if is_due := self._asked[source] >= after and source not in self._tables:
                self._tables[source] = None
        if is_due:
            self._make(db, source, order)
        with self._lock:
            if table := self._tables.get(source):
                self._tables[source] = self._tables.pop(source)
            self._readers[table] += 1
        try:
            yield table or source
        finally:
            with self._lock:
                self._readers[table] -= 1

    def _make(self, db: duckdb.DuckDBPyConnection, source: str, order: list[str]) -> None:
        table = f"{SCHEMA}.copy_{uuid.uuid4().hex}"
        query = f"create table {table} as from (from {source} limit {_MOST_ROWS}) order by {names(order)}"
        try:
            [(rows,)] = db.execute(query).fetchall()
        except duckdb.OutOfMemoryException:
            return
        with self._lock:
            unused = [text for text, kept in self._tables.items() if kept and not self._readers[kept]]
            dropped = [self._tables.pop(text) for text in unused[: max(len(unused) + 1 - _MOST_KEPT, 0)]]
            self._tables[source] = table if rows < _MOST_ROWS else None
        for text in dropped + ([table] if rows == _MOST_ROWS else []):
            db.execute(f"drop table {text}")
