"""Keeps the served views bound to the lake as it is now."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from appendload import times
from appendload.config import Config
from appendload.errors import UsageError
from appendload.lazy import lazy
from appendload.ledger import Ledger
from appendload.monitor import page
from appendload.monitor.check import findings_view
from appendload.monitor.status import feed_status
from appendload.query import Session
from appendload.query.builds import builds_of
from appendload.results import FeedStatus
from appendload.rule import column_types, name
from appendload.serve.request import Relation
from appendload.store import Lake

_FRESH_SECONDS, _PAGE_SECONDS = 1, 60


class BoundViews:
    """The served views at one moment. A request that has begun with them is not disturbed by newer ones.

    They are closed once all who hold them have let go. Whoever makes them is the first holder.
    """

    def __init__(self, config: Config, lake: Lake, ledgers: list[Ledger], version: object) -> None:
        self.session, self.version = (
            Session(config, lake, ledgers=ledgers, findings=findings_view, is_lasting=True),
            version,
        )
        self._holders, self._lock = 1, threading.Lock()
        try:
            self._feed_views = [self.session.feed(ledger.feed_name) for ledger in ledgers]
            self.relations = {view: self._relation(view) for view in config.api.relations}
        except BaseException:
            self.session.close()
            raise

    def _relation(self, view: str) -> Relation:
        feed = self.session.config.feeds.get(view)
        try:
            with self.session.ready_for(f"from {name(view)}") as db:
                types = column_types(db, name(view))
        except UsageError as error:
            raise UsageError(f"api.relations lists {view}, which cannot be served: {error}") from None
        if feed:
            self.session.bind(f"{view}_as_of")
        return Relation(view, types, list(feed.row_key if feed else types), bool(feed))

    @lazy
    def feeds(self) -> list[FeedStatus]:
        return [feed_status(views) for views in self._feed_views]

    def hold(self) -> None:
        with self._lock:
            self._holders += 1

    def let_go(self) -> None:
        with self._lock:
            self._holders -= 1
            was_last = not self._holders
        if was_last:
            self.session.close()


class LakeViews:
    def __init__(self, config: Config, lake: Lake) -> None:
        self._config, self._lake = config, lake
        self._refreshing, self._swapping, self._drawing = threading.Lock(), threading.Lock(), threading.Lock()
        self._views, self._refreshed_at = BoundViews(config, lake, *self._list_lake()), time.monotonic()
        self._page: tuple[object, float, str] | None = None  # The lake's version, when it was drawn, and the HTML.

    def _list_lake(self) -> tuple[list[Ledger], object]:
        """The ledgers, and a value that changes whenever a served view may have."""
        ledgers = [Ledger(self._lake, feed) for feed in self._config.feeds]
        builds = [builds_of(self._lake, table).newest_first("build-") for table in self._config.tables]
        minute = int(time.time() // 60) if "findings" in self._config.api.relations else 0
        return ledgers, ([[*ledger.names] for ledger in ledgers], builds, minute)

    def _refresh(self) -> None:
        ledgers, version = self._list_lake()
        if version != self._views.version:
            newer = BoundViews(self._config, self._lake, ledgers, version)
            with self._swapping:
                older, self._views = self._views, newer
            older.let_go()
        self._refreshed_at = time.monotonic()

    @contextmanager
    def now(self) -> Iterator[BoundViews]:
        """One request looks for news while the others go on with what there is."""
        if time.monotonic() - self._refreshed_at > _FRESH_SECONDS and self._refreshing.acquire(blocking=False):
            try:
                self._refresh()
            finally:
                self._refreshing.release()
        with self._swapping:
            views = self._views
            views.hold()
        try:
            yield views
        finally:
            views.let_go()

    def page(self) -> str:
        with self.now() as views:
            version = views.version
        with self._drawing:
            if not self._page or self._page[0] != version or time.monotonic() - self._page[1] > _PAGE_SECONDS:
                with Session(self._config, self._lake, findings=findings_view) as session:
                    self._page = version, time.monotonic(), page.render(session, times.now())
            return self._page[2]
