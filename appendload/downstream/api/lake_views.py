"""Keeps the served views bound to the lake as it is now."""

import threading
import time
from typing import Any

from appendload.config import Config
from appendload.downstream import page
from appendload.downstream.api.request import Relation
from appendload.downstream.status import feed_status
from appendload.errors import UsageError
from appendload.lazy import lazy
from appendload.ledger import Ledger
from appendload.query import Session
from appendload.query.builds import builds_of
from appendload.rule import column_types, name
from appendload.store import Lake

_FRESH_SECONDS, _PAGE_SECONDS = 1, 60


class Snapshot:
    """Requests take cursors from it, so one that has begun is not disturbed by a newer snapshot."""

    def __init__(self, config: Config, lake: Lake, ledgers: list[Ledger], version: object) -> None:
        self.session, self.version = Session(config, lake), version
        for ledger in ledgers:
            self.session.feed(ledger.feed_name, ledger)
        self.relations = {view: self._relation(view) for view in config.api.relations}
        self.page: tuple[float, str] | None = None

    def _relation(self, view: str) -> Relation:
        feed = self.session.config.feeds.get(view)
        try:
            with self.session.ready_for(f"{view} {view}_as_of") as db:
                types = column_types(db, name(view))
        except UsageError as error:
            raise UsageError(f"api.relations lists {view}, which cannot be served: {error}") from None
        return Relation(view, types, list((feed.key or ("_file", "_row")) if feed else types), bool(feed))

    @lazy
    def feeds(self) -> list[dict[str, Any]]:
        return [feed_status(self.session, feed) for feed in self.session.config.feeds]


class LakeViews:
    def __init__(self, config: Config, lake: Lake) -> None:
        self.config, self.lake = config, lake
        self._looking, self._drawing = threading.Lock(), threading.Lock()
        self._snapshot, self._looked = self._look(None), time.monotonic()

    def _look(self, old: Snapshot | None) -> Snapshot:
        ledgers = [Ledger(self.lake, feed) for feed in self.config.feeds]
        builds = [builds_of(self.lake, table).newest_first("build-") for table in self.config.tables]
        clock = int(time.time() // 60) if "findings" in self.config.api.relations else 0
        version = [[*ledger.names] for ledger in ledgers], builds, clock
        return old if old and old.version == version else Snapshot(self.config, self.lake, ledgers, version)

    def now(self) -> Snapshot:
        """One request looks for news while the others go on with what there is."""
        if time.monotonic() - self._looked > _FRESH_SECONDS and self._looking.acquire(blocking=False):
            try:
                self._snapshot, self._looked = self._look(self._snapshot), time.monotonic()
            finally:
                self._looking.release()
        return self._snapshot

    def page(self) -> str:
        snapshot = self.now()
        with self._drawing:
            if not snapshot.page or time.monotonic() - snapshot.page[0] > _PAGE_SECONDS:
                html = page.render(Session(self.config, self.lake), list(self.config.feeds))
                snapshot.page = time.monotonic(), html
            return snapshot.page[1]
