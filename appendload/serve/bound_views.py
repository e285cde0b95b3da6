"""The served views at one moment."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import duckdb

from appendload import times
from appendload.config import Config
from appendload.errors import UsageError
from appendload.ledger import Ledger
from appendload.monitor.check import findings_view
from appendload.monitor.lost import lost_deliveries, stored_rows
from appendload.monitor.status import feed_status
from appendload.query import Session
from appendload.rule import column_types, name
from appendload.rule.engine import time_limit
from appendload.serve.copies import Copies
from appendload.serve.described import listed
from appendload.serve.page.audience import Audience
from appendload.serve.page.overview import Overview
from appendload.serve.request import Relation
from appendload.store import Lake

_OVERVIEW_SECONDS, _SAMPLE_SECONDS = 10, 2


class BoundViews:
    """A request that has begun with them is not disturbed by newer ones.

    They are closed once all who hold them have let go. Whoever makes them is the first holder.
    """

    def __init__(self, config: Config, lake: Lake, ledgers: list[Ledger], version: object) -> None:
        self.config, self.lake, self.ledgers, self.version = config, lake, ledgers, version
        self.session = Session(config, lake, ledgers=ledgers, findings=findings_view, is_lasting=True)
        self.copies = Copies(self.session.db)
        self.relations: dict[str, Relation] = {}
        self.faults: dict[str, str] = {}
        """Why each of the other relations cannot be served."""
        self.lost: list[str] = []
        """The deliveries whose rows were not there at the last look."""
        self._samples: dict[str, dict[str, Any]] = {}
        self._holders, self._lock, self._drawing = 1, threading.Lock(), threading.Lock()
        self._overview: tuple[float, list[str], Overview] | None = None
        try:
            self._feed_views = self.session.all_feeds()
            self.feeds = [feed_status(queries) for queries in self._feed_views]
            for view in config.api.relations:
                self._bind(view)
        except BaseException:
            self.session.close()
            raise

    def _bind(self, view: str) -> None:
        feed = self.config.feeds.get(view)
        try:
            with self.session.ready_for(f"from {name(view)}") as db:
                types = column_types(db, name(view))
        except UsageError as error:
            self.faults[view] = f"api.relations lists {view}, which cannot be served: {error}"
            return
        if feed:
            self.session.bind(f"{view}_as_of")
        order = list(feed.row_key if feed else types)
        self.relations[view] = Relation(view, types, order, is_feed=bool(feed), has_key=bool(feed and feed.key))

    @property
    def erasures(self) -> list[int]:
        return [len(ledger.of_kind("erase")) + len(ledger.of_kind("swept")) for ledger in self.ledgers]

    def described(self, view: str) -> dict[str, Any]:
        """With examples made from one of its rows, so that they return rows."""
        if view not in self._samples:
            with self.session.db.cursor() as db, suppress(duckdb.Error), time_limit(db, _SAMPLE_SECONDS):
                self._samples[view] = {}
                row = db.execute(f"from {name(view)} limit 1").fetchone()
                self._samples[view] = dict(zip(self.relations[view].types, row or (), strict=False))
        return listed(self.relations[view], self._samples.get(view, {}))

    def look_for_lost_rows(self) -> None:
        found = (
            lost_deliveries(queries.ledger, queries.feed, queries.deliveries, stored_rows(queries.ledger))
            for queries in self._feed_views
        )
        self.lost = [delivery.delivery for lost in found for delivery in lost]

    @contextmanager
    def own_session(self) -> Iterator[Session]:
        """For work that binds views of its own, which the shared session must not do."""
        with Session(self.config, self.lake, ledgers=self.ledgers, findings=findings_view) as session:
            yield session

    def overview(self) -> Overview:
        """Some findings come with time alone, so it is worked out again every so often."""
        with self._drawing:
            kept, lost = self._overview, self.lost
            if not kept or kept[1] != lost or time.monotonic() - kept[0] > _OVERVIEW_SECONDS:
                with self.own_session() as session:
                    kept = self._overview = (
                        time.monotonic(),
                        lost,
                        Overview.of(session, times.now(), Audience(self.config)),
                    )
            return kept[2]

    def hold(self) -> None:
        with self._lock:
            self._holders += 1

    def let_go(self) -> None:
        with self._lock:
            self._holders -= 1
            was_last = not self._holders
        if was_last:
            self.session.close()
