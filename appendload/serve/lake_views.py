"""Keeps the served views bound to the lake and the config as they are now, and knows when the lake cannot be read."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from appendload.config import Config, read_config
from appendload.errors import AppendloadError, StoreError, UsageError, describe_bug, memory_errors
from appendload.lake_config import config_in_lake
from appendload.ledger import Ledger, Ledgers
from appendload.parallel import each
from appendload.query.builds import builds_of
from appendload.query.own_views import sql_files
from appendload.serve.bound_views import BoundViews
from appendload.store import Lake, lake_of

log = logging.getLogger(__name__)

FRESH_SECONDS = 1.0
ANSWER_SECONDS = 5.0
"""For the lake to answer one request. No request is served from a look that is more than twice this old."""
_LOOK_SECONDS = 25.0
_LOST_ROWS_SECONDS, _LOST_ROWS_SECONDS_A_DELIVERY = 15.0, 0.01  # Between listings of the data, which can be long.


@dataclass
class _Look:
    began: float = field(default_factory=time.monotonic)
    answered: threading.Event = field(default_factory=threading.Event)
    done: threading.Event = field(default_factory=threading.Event)


def _read_again(config: Config, lake: Lake) -> Config:
    if config.is_from_lake:
        return config_in_lake(lake, config.lake, lake.configs.latest())
    return read_config(config.path)


def _files_of(config: Config, lake: Lake) -> list[object]:
    """A value that changes when the config or the user's SQL does."""
    if config.is_from_lake:
        return [*lake.configs.numbers()]
    found: list[object] = []
    for path in (config.path, *sql_files(config.folder / "views"), *sql_files(config.folder / "checks")):
        with suppress(OSError):
            found.append((path, path.read_bytes()))
    return found


class LakeViews:
    """A look at the lake has a thread of its own, so that a store which hangs cannot hang the requests."""

    def __init__(self, config: Config, lake: Lake) -> None:
        self._lock, self._files = threading.Lock(), _files_of(config, lake)
        self._views = BoundViews(config, lake, *self._list(config, lake, self._files))
        if fault := next(iter(self._views.faults.values()), None):
            self._views.let_go()
            raise UsageError(fault)
        self._views.look_for_lost_rows()
        self._seen_at = self._rows_seen_at = time.monotonic()
        self._look: _Look | None = None
        self._fault: AppendloadError | None = None
        self.config_fault: str | None = None
        """Why the config on disk is not the one in force."""

    @property
    def is_fresh(self) -> bool:
        return not self._fault and time.monotonic() - self._seen_at <= FRESH_SECONDS

    def refresh(self) -> None:
        """Raises if the lake cannot be read. One request waits for news, while the others go on with what there is."""
        with self._lock:
            if self.is_fresh:
                return
            look, now = self._look, time.monotonic()
            is_stuck = look and not look.answered.is_set() and now - look.began > 2 * ANSWER_SECONDS
            if not look or look.done.is_set() or is_stuck:
                look = self._look = _Look()
                threading.Thread(target=self._take, args=[look], daemon=True).start()
            elif not self._fault and now - self._seen_at < 2 * ANSWER_SECONDS:
                return
        if not look.answered.wait(look.began + ANSWER_SECONDS - now) or not look.done.wait(_LOOK_SECONDS):
            with self._lock:
                if not look.done.is_set():
                    self._fault = StoreError(f"The lake at {self._views.lake.store.url} does not answer in time.")
        if fault := self._fault:
            raise StoreError(str(fault))

    @contextmanager
    def now(self) -> Iterator[BoundViews]:
        with self._lock:
            views = self._views
            views.hold()
        try:
            yield views
        finally:
            views.let_go()

    def _take(self, look: _Look) -> None:
        fault = None
        try:
            with memory_errors():
                self._catch_up(look)
        except AppendloadError as error:
            fault = error
        except Exception as error:
            log.exception("Looking at the lake met a bug in appendload")
            fault = StoreError(describe_bug(error))
        with self._lock:
            if self._look is look:
                self._fault, self._seen_at = fault, time.monotonic()
            look.answered.set()
            look.done.set()

    def _catch_up(self, look: _Look) -> None:
        old = self._views
        if (files := _files_of(old.config, old.lake)) != self._files:
            self._files = files
            if newer := self._with_new_config(old, files, look):
                self._use(newer)
                return
        _refuse_if_gone(old.lake)
        with self._lock:
            if self._look is not look:  # It was given up on.
                return
            look.answered.set()
        ledgers, version = self._list(old.config, old.lake, files, old.ledgers)
        _refuse_if_shrunk(old.ledgers, ledgers)
        if version != old.version:
            self._use(BoundViews(old.config, old.lake, ledgers, version))
        elif time.monotonic() - self._rows_seen_at > _LOST_ROWS_SECONDS + _LOST_ROWS_SECONDS_A_DELIVERY * sum(
            feed["loaded"] for feed in old.feeds
        ):
            old.look_for_lost_rows()
            self._rows_seen_at = time.monotonic()

    def _with_new_config(self, old: BoundViews, files: list[object], look: _Look) -> BoundViews | None:
        """None if it is broken. If the lake is out of reach, it is tried again by the next look."""
        try:
            config = _read_again(old.config, old.lake)
            is_same_lake = config.lake == old.config.lake
            if is_same_lake:
                _refuse_if_gone(old.lake)
            lake = lake_of(config)
            lake.check_format()
            look.answered.set()
            if not lake.exists() and old.lake.exists():
                raise UsageError(f"There is no lake at {lake.store.url}.")
            ledgers, version = self._list(config, lake, files)
            _refuse_if_shrunk(old.ledgers if is_same_lake else [], ledgers)
            newer = BoundViews(config, lake, ledgers, version)
        except UsageError as error:
            self.config_fault = str(error)
            return None
        except AppendloadError as error:
            self.config_fault, self._files = str(error), []
            return None
        if fault := next((why for view, why in newer.faults.items() if view not in old.config.api.relations), None):
            newer.let_go()
            self.config_fault = fault
            return None
        self.config_fault = None
        return newer

    def _use(self, newer: BoundViews) -> None:
        try:
            newer.look_for_lost_rows()
            with self._lock:
                newer, self._views, self._rows_seen_at = self._views, newer, time.monotonic()
        finally:
            newer.let_go()

    @staticmethod
    def _list(
        config: Config, lake: Lake, files: list[object], known: Iterable[Ledger] = ()
    ) -> tuple[list[Ledger], object]:
        """The ledgers, and a value that changes whenever a served view may have."""
        shared = Ledgers(lake)
        for ledger in known:
            shared.keep(ledger)
        listed = each(shared.fresh, config.feeds, 1 if lake.store.root else 8)
        ledgers = sorted(listed, key=lambda ledger: ledger.feed_name)
        builds = [builds_of(lake, table).newest_first("build-") for table in config.tables]
        rules = (own.rule for feed in config.feeds.values() for own in feed.with_suppliers)
        may_read_the_clock = "findings" in config.api.relations or any(rule.deleted_when for rule in rules)
        minute = int(time.time() // 60) if may_read_the_clock else 0
        return ledgers, ([ledger.stamp() for ledger in ledgers], builds, minute, files, lake.exists())


def _refuse_if_gone(lake: Lake) -> None:
    """A lake that has been seen must not pass for an empty one."""
    if lake.has_gone():
        raise StoreError(f"The lake at {lake.store.url} has gone. Mount or restore it.")


def _refuse_if_shrunk(before: list[Ledger], now: list[Ledger]) -> None:
    """Nothing ever removes an entry. A feed that has lost some must not be served as if it had fewer rows."""
    had = {ledger.feed_name: (ledger.number, len(ledger.log.loose)) for ledger in before}
    for ledger in now:
        if (ledger.number, len(ledger.log.loose)) < had.get(ledger.feed_name, (0, 0)):
            raise StoreError(
                f"{ledger.lake.store.url}{ledger.folder} has lost entries. Run `appendload verify --repair`, or "
                "restore the lake. If that was meant, start the server again."
            )
