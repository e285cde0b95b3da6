"""A DuckDB connection with the lake's views."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import Self

import duckdb

from appendload import times
from appendload.config import Config
from appendload.errors import AppendloadError, DataError, UsageError, raise_if_out_of_memory
from appendload.ledger import Entry, Ledger
from appendload.ledger.many_feeds import bind_together
from appendload.parallel import each
from appendload.query.builds import builds_of, last_build
from appendload.query.checkpoints import plain_rule
from appendload.query.definitions import PARAMETERS, STEP_OF_SUFFIX, deliveries_of, view_definition
from appendload.query.errors import explained, unknown_table
from appendload.query.expired_needs import expired_needs
from appendload.query.feed_queries import FeedQueries
from appendload.query.older_contracts import counted_types
from appendload.query.own_views import OwnViews, read_select
from appendload.query.scans import SCHEMA, Scans, no_rows
from appendload.query.whole_checkpoints import definition_from_checkpoints
from appendload.rule import Steps, name, open_duckdb, sql_error
from appendload.rule.parsing import references
from appendload.store import Lake
from appendload.store.empty import EmptyStore
from appendload.text import some

log = logging.getLogger(__name__)

_FEW_FEEDS = 4

FindingsView = Callable[["Session"], str]
"""Gives the SELECT of the view `findings`. `monitor/` has the real one."""


def _no_findings(session: "Session") -> str:
    columns = [
        "feed",
        "check_name",
        "message",
        "command",
        "id",
        *(["_supplier"] if session.config.has_suppliers else []),
    ]
    return no_rows(dict.fromkeys(columns, "varchar"), "Findings cannot be read here.")


class Session:
    """Views are bound when first needed, to the ledger as it stands then. Close it, or use it in a `with`.

    Args:
        known_at: Ignore ledger entries written after this.
        feeds: Make only these feeds' views, and keep `deliveries` and `findings` to them. None means all.
        ledgers: Ledgers that have been listed already.
        ledger_of: Gives any other feed's ledger.
        rebuilding: A table whose name should mean its plain view, not its last build.
        is_lasting: It may be queried for hours, so it reads no cache that could be swept from under it.
        by_address: Its SQL names each object by its address in the lake, so that other programs can run it.
    """

    def __init__(
        self,
        config: Config,
        lake: Lake,
        *,
        known_at: datetime | None = None,
        feeds: Iterable[str] | None = None,
        ledgers: Iterable[Ledger] = (),
        ledger_of: Callable[[str], Ledger] | None = None,
        findings: FindingsView = _no_findings,
        rebuilding: str = "",
        is_lasting: bool = False,
        by_address: bool = False,
    ) -> None:
        self.config, self.lake, self.own = config, lake, OwnViews(config)
        if config.tables or (lake.store.root is None and not ledgers and not ledger_of):
            lake.look_again()
        self.feed_names = list(config.chosen(feeds))
        self._known_at, self._findings = known_at, findings
        self._ledgers = {ledger.feed_name: ledger for ledger in ledgers}
        self._ledger_of = ledger_of or partial(Ledger, lake)
        self._built_tables = set() if known_at else {table.lower() for table in config.tables} - {rebuilding.lower()}
        self._feed_views = {
            (feed + suffix).lower(): (feed, suffix) for feed in self.feed_names for suffix in STEP_OF_SUFFIX
        }
        self._feeds: dict[str, FeedQueries] = {}
        self._bound: dict[str, list[Steps]] = {}
        self._defers_views = False
        self._made: set[str] = set()
        self._made_own: dict[str, str] = {}
        self._faults: dict[str, AppendloadError] = {view: UsageError(why) for view, why in self.own.problems.items()}

        self.db = open_duckdb(memory_limit=config.memory_limit)
        self.db.execute("set global parquet_metadata_cache = true")
        self.scans = Scans(self.db, lake, is_lasting, by_address)

    @classmethod
    def without_data(cls, config: Config) -> "Session":
        """Its views have their columns and no rows. It is for trying the user's SQL."""
        return cls(config, Lake(EmptyStore()))

    def close(self) -> None:
        self.db.close()
        self.scans.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()
        if error:
            raise_if_out_of_memory(error)

    @property
    def working_views(self) -> dict[str, str]:
        """The SELECT of each of the user's views that has been made, in an order in which they can be created."""
        return dict(self._made_own)

    @property
    def view_problems(self) -> list[str]:
        """What is wrong with those of the user's views that have been tried."""
        return list(self.faults_of_views.values())

    @property
    def faults_of_views(self) -> dict[str, str]:
        return {view: str(fault) for view, fault in self._faults.items() if view not in self._feed_views}

    def ledger(self, feed_name: str) -> Ledger:
        if feed_name not in self._ledgers:
            self._ledgers[feed_name] = self._ledger_of(feed_name)
        return self._ledgers[feed_name]

    def entries(self, feed_name: str) -> list[Entry]:
        return self.ledger(feed_name).entries(self._known_at)

    def feed(self, feed_name: str) -> FeedQueries:
        if feed_name not in self._feeds:
            feed = self.config.feed(feed_name)
            for condition in {own.rule.deleted_when for own in feed.with_suppliers if own.rule.deleted_when}:
                try:
                    self.db.execute(f"from ({no_rows(counted_types(feed))}) where (\n{condition}\n)").fetchall()
                except duckdb.Error as error:
                    raise_if_out_of_memory(error)
                    raise UsageError(f"deleted_when of feed {feed_name} is wrong: {sql_error(error)}") from None
            ledger = self.ledger(feed_name)
            entries, bound = ledger.entries(self._known_at), self._bound.get(feed_name)
            self._feeds[feed_name] = FeedQueries(self.db, self.scans, ledger, feed, entries, bound)
        return self._feeds[feed_name]

    def all_feeds(self, feed_names: list[str] | None = None) -> list[FeedQueries]:
        """The same as asking for each, but quicker."""
        feed_names = self.feed_names if feed_names is None else feed_names
        wanted = [
            feed_name for feed_name in feed_names if feed_name not in self._feeds and feed_name not in self._bound
        ]
        if len(wanted) > 1:
            read = each(
                lambda feed_name: (feed_name, self.entries(feed_name)), wanted, 1 if self.lake.store.root else 8
            )
            feeds = {feed_name: (self.config.feed(feed_name), entries) for feed_name, entries in read}
            self._bound |= bind_together(self.db, feeds, SCHEMA)
        return [self.feed(feed_name) for feed_name in feed_names]

    def bind_all(self) -> None:
        """Make every view. A broken one of the user's is left out, and named in `view_problems`."""
        # Few of many feeds will be queried. Binding each takes long, and on S3 a request for each load.
        has_many_feeds = len(self.feed_names) > _FEW_FEEDS
        self.scans.fetches_early = bool(self.lake.store.root) or not has_many_feeds
        self.all_feeds()
        self.bind(*self.own.paths)
        self._defers_views = has_many_feeds
        self.bind(*self._feed_views, "deliveries", "findings")

    def bind(self, *queries: str) -> None:
        """Make these views and those that they read. A name that is not a view's is passed over."""
        for view in map(str.lower, queries):
            if view in self.own.paths:
                self._make_own(view, ())
            elif view not in self._made:
                self._make_built_in(view)

    def bind_for(self, sql: str) -> None:
        """Make only what this SQL reads, so that it pays for no other feed, and no other feed can break it."""
        read = references(sql)
        if read.anything:
            self.bind_all()
            return
        for view in sorted(read.names):
            try:
                self.bind(view)
            except DataError as damage:
                # It is raised only if DuckDB misses the view. In COPY, the name may be a column's.
                self._faults[view] = damage

    def _make_built_in(self, view: str) -> None:
        if view in self._feed_views:
            feed_name, suffix = self._feed_views[view]
            if suffix or not self._make_from_checkpoints(feed_name):
                self._make_feed_view(self.feed(feed_name), suffix)
        elif view == "deliveries":
            with self.errors():
                groups = (plain_rule(group) for queries in self.all_feeds() for group in queries.groups)
                self.db.execute(view_definition(view, deliveries_of(groups, self.config), self._defers_views))
        elif view == "findings":
            self._made.add(view)  # First, since one of the user's checks may read it.
            with self.errors():
                self.db.execute(view_definition(view, self._findings(self), self._defers_views))
        else:
            return
        log.debug("Made the view %s", view)
        self._made.add(view)

    def _make_from_checkpoints(self, feed_name: str) -> bool:
        if self._known_at or feed_name in self._feeds:
            return False
        if sql := definition_from_checkpoints(self.scans, self.ledger(feed_name), self.config.feed(feed_name)):
            self.db.execute(sql)
        return bool(sql)

    def _make_feed_view(self, queries: FeedQueries, suffix: str) -> None:
        try:
            with self.errors():
                if self._known_at and suffix != "_rejects" and expired_needs(queries):
                    moment = times.brief(self._known_at)
                    raise DataError(f"Rows that {queries.name} had at {moment} have expired. Ask for a later time.")
                is_seldom_read = bool(suffix) and suffix not in PARAMETERS
                self.db.execute(queries.definition(suffix, deferred=self._defers_views or is_seldom_read))
        except DataError as damage:  # It comes to those who query this view, and to nobody else.
            self.db.execute(queries.failing_definition(suffix, str(damage)))

    def _make_own(self, view: str, waiting: tuple[str, ...]) -> None:
        """A broken view takes down only those that use it. `waiting` are the views that need this one."""
        if view in self._made_own or view in self._faults:
            return
        try:
            select = self._last_build(view) or read_select(self.own.paths[view])
            self._create_own(view, select, (*waiting, view))
            self._made_own[view] = select
        except UsageError as error:
            self._faults[view] = UsageError(f"views/{self.own.paths[view].name} is broken: {error}")

    def _create_own(self, view: str, select: str, waiting: tuple[str, ...]) -> None:
        """DuckDB names each view that is missing, which finds even those that only `query_table` names."""
        tried: set[str] = set()
        while True:
            try:
                self.db.execute(f"create view {name(self.own.paths[view].stem)} as\n{select}")
                return
            except duckdb.Error as error:
                raise_if_out_of_memory(error)
                needed = (unknown_table(error) or "").lower()
                if not needed or needed in tried:
                    raise UsageError(sql_error(error)) from None
            tried.add(needed)
            if needed in waiting:
                raise UsageError(f"it is in a cycle: {' -> '.join([*waiting[waiting.index(needed) :], needed])}.")
            if needed in self.own.paths:
                self._make_own(needed, waiting)
                if needed in self._faults:
                    raise UsageError(f"it uses {needed}, and {self._faults[needed]}")
            else:
                self.bind(needed)

    def _last_build(self, table: str) -> str | None:
        if table not in self._built_tables:
            return None
        cache = builds_of(self.lake, table)
        build = last_build(cache)
        path = build and self.scans.open_cached(cache, build.data)
        return build.select(path) if build and path else None

    @contextmanager
    def ready_for(self, sql: str) -> Iterator[duckdb.DuckDBPyConnection]:
        """The connection on which to run the user's SQL and fetch its result."""
        self.bind_for(sql)
        with self.errors(users_sql=True):
            yield self.db

    @contextmanager
    def errors(self, users_sql: bool = False) -> Iterator[None]:
        """Raise DuckDB's errors as ours."""
        self.scans.faults.clear()
        try:
            yield
        except BrokenPipeError:
            raise
        except (duckdb.Error, OSError) as error:  # Arrow passes DuckDB's errors on as OSError.
            raise explained(error, self.scans, self._why_missing, users_sql) from None

    def _why_missing(self, view: str) -> AppendloadError:
        if view.lower() in self._feed_views and view.lower().endswith(("_as_of", "_changes")):
            times = "'2026-01-01'" if view.lower().endswith("_as_of") else "'2026-01-01', '2026-01-31'"
            return self._faults.get(view.lower()) or UsageError(f"{view} needs times, as in: from {view}({times})")
        queries = some([*self.config.built_in_views, *self.own.paths], 40)
        return self._faults.get(view.lower()) or UsageError(
            f"Table with name {view} does not exist. There are: {queries}."
        )


def view_problems(config: Config) -> list[str]:
    """What is wrong with the user's views, found without reading the lake."""
    if not (config.folder / "views").is_dir():
        return []
    with Session.without_data(config) as session:
        session.bind(*session.own.paths)
        return session.view_problems
