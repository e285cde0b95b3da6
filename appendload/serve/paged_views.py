"""Keeps the rows of a view that is being paged through, so that each is given once.

A view need not give the same values twice: a sum of floats does not. So no value can mark where a page has ended.
"""

import threading
import time
import uuid
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import duckdb
from fastapi import HTTPException

from appendload.query.scans import SCHEMA
from appendload.rule import names
from appendload.serve.bound_views import BoundViews
from appendload.serve.request import PLACE

IDLE_SECONDS, _SHARED_SECONDS, _MOST_KEPT = 600, 60, 16


@dataclass
class PagedView:
    """Its table has the view's rows, numbered in `PLACE`. It holds on to `bound`, whatever has been loaded since."""

    bound: BoundViews
    source: str
    """The view's quoted name, or a call of `F_as_of`."""
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    made_at: float = field(default_factory=time.monotonic)
    used_at: float = field(default_factory=time.monotonic)
    readers: int = 0

    @property
    def table(self) -> str:
        return f"{SCHEMA}.paged_{self.token}"


class PagedViews:
    def __init__(self) -> None:
        self._kept: OrderedDict[str, PagedView] = OrderedDict()
        self._lock = threading.Lock()

    def start(self, bound: BoundViews, db: duckdb.DuckDBPyConnection, source: str, order: list[str]) -> str:
        """Returns the token of its rows as they are now."""
        with self._lock:
            for kept in self._kept.values():
                if (kept.bound, kept.source) == (bound, source) and time.monotonic() - kept.made_at < _SHARED_SECONDS:
                    return kept.token
        paged = PagedView(bound, source)
        numbered = f"select *, row_number() over (order by {names(order)}) as {PLACE} from {source}"
        db.execute(f"create table {paged.table} as {numbered} order by {PLACE}")
        bound.hold()
        with self._lock:
            self._kept[paged.token] = paged
        return paged.token

    @contextmanager
    def use(self, token: str, source: str, now: BoundViews) -> Iterator[PagedView]:
        with self._lock:
            paged = self._kept.get(token)
            if paged and paged.source == source and paged.bound.erasures == now.erasures:
                self._kept.move_to_end(token)
                paged.readers, paged.used_at = paged.readers + 1, time.monotonic()
            else:
                raise HTTPException(410, "The rows that you were paging through have gone. Start again without after.")
        try:
            yield paged
        finally:
            with self._lock:
                paged.readers -= 1
            self.tidy()

    def tidy(self) -> None:
        with self._lock:
            unused = [kept for kept in self._kept.values() if not kept.readers]
            too_many = max(len(self._kept) - _MOST_KEPT, 0)
            gone = [
                kept
                for place, kept in enumerate(unused)
                if place < too_many or time.monotonic() - kept.used_at > IDLE_SECONDS
            ]
            for kept in gone:
                del self._kept[kept.token]
        for kept in gone:
            with kept.bound.session.db.cursor() as db:
                db.execute(f"drop table {kept.table}")
            kept.bound.let_go()
