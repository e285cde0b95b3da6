"""A DuckDB connection with the lake's views."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

import duckdb

from appendload import times
from appendload.config import Config
from appendload.errors import AppendloadError, DataError, StoreError, UsageError
from appendload.ledger import Ledger
from appendload.query import findings
from appendload.query.builds import builds_of, last_build
from appendload.query.contracts import row_types
from appendload.query.definitions import STEP_OF_SUFFIX
from appendload.query.feed_views import FeedViews
from appendload.query.own_views import OwnViews, read_select, sql_files
from appendload.query.scans import Scans, no_rows
from appendload.rule import open_duckdb, sql_error
from appendload.store import Lake
from appendload.store.nowhere import Nowhere
from appendload.text import printable_lines, some

_READS_CATALOG = re.compile(r"\b(show|information_schema|duckdb_\w+|sqlite_\w+|pg_\w+|query|query_table)\b", re.I)
_LAKE_OBJECT = re.compile(r"/(data|rejects|cache)/\S+-[0-9a-f]{16}\.parquet")


def mentions(sql: str, view: str) -> bool:
    """Whether this SQL could be using the view. A false yes costs only time."""
    return view.lower() in sql.lower() and bool(re.search(rf"(?<!\w){re.escape(view)}(?!\w)", sql, re.I))


class Session:
    """Views are bound when first needed, to the ledger as it stands then."""

    def __init__(self, config: Config, lake: Lake, known_at: datetime | None = None) -> None:
        self.config, self.lake, self.known_at = config, lake, known_at
        self.db = open_duckdb()
        self.db.execute("set global parquet_metadata_cache = true")
        self.scans = Scans(self.db, lake)
        self.own = OwnViews(config, self.db, self._bind_feeds_for, self._built)
        self.use_builds = {table.lower() for table in config.tables if not known_at}
        self.at = known_at or times.now()
        """The time at which `findings` are judged."""
        self._allowed = list(config.feeds)
        self._feeds: dict[str, FeedViews] = {}
        self._made: set[str] = set()

    def feed(self, feed_name: str, ledger: Ledger | None = None) -> FeedViews:
        if feed_name not in self._feeds:
            feed, ledger = self.config.feed(feed_name), ledger or Ledger(self.lake, feed_name)
            if feed.rule.deleted_when:
                try:
                    self.db.execute(
                        f"from ({no_rows(row_types(feed.columns))}) where (\n{feed.rule.deleted_when}\n)"
                    ).fetchall()
                except duckdb.Error as error:
                    raise UsageError(f"deleted_when of feed {feed_name} is wrong: {sql_error(error)}") from None
            self._feeds[feed_name] = FeedViews(self.db, self.scans, ledger, feed, self.known_at)
        return self._feeds[feed_name]

    def bind_all(self, feeds: Iterable[str] | None = None) -> None:
        """With `feeds`, only those, and only those of the user's views that need no other."""
        self._allowed = list(self.config.chosen(feeds))
        self._bind_feeds_for(" ".join(self.config.built_in_views))
        for view in self.own.paths:
            self.own.make(view)

    def bind_for(self, sql: str) -> None:
        """Bind only what this SQL can use, so that it pays for no other feed."""
        if _READS_CATALOG.search(sql):
            return self.bind_all(self._allowed)
        self._bind_feeds_for(sql)
        for view in self.own.paths:
            if mentions(sql, view):
                self.own.make(view)

    def _bind_feeds_for(self, sql: str) -> None:
        for feed_name in self._allowed:
            for suffix in STEP_OF_SUFFIX:
                if feed_name + suffix not in self._made and mentions(sql, feed_name + suffix):
                    self._create(self.feed(feed_name), suffix)
        if "deliveries" not in self._made and mentions(sql, "deliveries"):
            parts = (f"({self.feed(feed_name).steps.select('deliveries')})" for feed_name in self._allowed)
            with self.errors(own=False):
                self.db.execute(f"create view deliveries as {' union all '.join(parts)}")
            self._made.add("deliveries")
        if "findings" not in self._made and mentions(sql, "findings"):
            self._made.add("findings")
            with self.errors(own=False):
                parts = (f"({part})" for part in self.finding_parts(self._allowed).values())
                self.db.execute(f"create view findings as {' union all '.join(parts)}")

    def finding_parts(self, feeds: list[str]) -> dict[str, str]:
        """By feed, and by check. With only some feeds, the user's checks are those that need no other."""
        self._allowed = feeds
        parts = {name: findings.of_feed(self.feed(name), self.at) for name in feeds}
        others = [name + suffix for name in self.config.feeds if name not in feeds for suffix in STEP_OF_SUFFIX]
        for path in sql_files(self.config.folder / "checks"):
            try:
                select = read_select(path)
                texts = [select, *self.texts_under(select).values()]
                if any(mentions(text, view) for text in texts for view in others):
                    continue
                with self.ready_for(select) as db:
                    db.execute(f"describe {select}").fetchall()
                parts[f"checks/{path.name}"] = findings.of_own_check(path, select)
            except (DataError, UsageError) as error:
                parts[f"checks/{path.name}"] = findings.stated(path.stem, f"checks/{path.name} is broken: {error}")
        return parts

    def texts_under(self, sql: str) -> dict[str, str]:
        """The SQL of each of the user's views that this SQL may use, directly or not."""
        found, todo = dict[str, str](), [sql]
        while todo:
            text = todo.pop()
            for view, path in self.own.paths.items():
                if view not in found and mentions(text, view):
                    with suppress(UsageError):
                        found[view] = read_select(path)
                        todo.append(found[view])
        return found

    def _built(self, table: str) -> str | None:
        if table in self.use_builds and (build := last_build(derived := builds_of(self.lake, table))):
            path = self.scans.hold_derived(derived, build.data)
            return build.select(path) if path else None
        return None

    def _create(self, views: FeedViews, suffix: str) -> None:
        try:
            with self.errors(own=False):
                self.db.execute(views.definition(suffix))
        except DataError as damage:  # It comes to those who query this view, and to nobody else.
            self.db.execute(views.raising(suffix, str(damage)))
        self._made.add(views.name + suffix)

    @contextmanager
    def ready_for(self, sql: str) -> Iterator[duckdb.DuckDBPyConnection]:
        """The connection on which to run the user's SQL and fetch its result."""
        self.bind_for(sql)
        with self.errors():
            yield self.db

    @contextmanager
    def errors(self, own: bool = True) -> Iterator[None]:
        """Tell a mistake in the SQL from a fault of the lake. `own` says that the user wrote the SQL."""
        self.scans.faults.clear()
        try:
            yield
        except BrokenPipeError:
            raise
        except (duckdb.Error, OSError) as error:  # Arrow passes DuckDB's errors on as OSError.
            raise self._worded(error, own) from None

    def _worded(self, error: Exception, own: bool) -> AppendloadError:
        if self.scans.faults:
            return self.scans.faults[0]
        said = sql_error(error)
        for key, path in self.scans.held.items():
            said = re.sub(rf"{path}\b", f"{self.lake.store.url}{key}".replace("\\", "/"), said)
        if "appendload verify" in said:
            return DataError(said)
        if _LAKE_OBJECT.search(said) and not isinstance(error, duckdb.ProgrammingError):
            return DataError(f"{said} Run `appendload verify --deep --repair`.")
        if isinstance(error, duckdb.OutOfMemoryException) or "No space left" in said:
            return StoreError(said)
        if unknown := re.search(r'Table (?:Function )?with name "?(.+?)"? does not exist', said):
            views = some([*self.config.built_in_views, *self.own.paths], 40)
            return UsageError(self.own.problems.get(unknown[1].lower(), f"{unknown[0]}. There are: {views}."))
        return UsageError(printable_lines(str(error)) if own else said)


def view_problems(config: Config) -> list[str]:
    """What is wrong with the user's views, found without reading the lake."""
    if not (config.folder / "views").is_dir():
        return []
    session = Session(config, Lake(Nowhere()))
    for view in session.own.paths:
        session.own.make(view)
    return list(session.own.problems.values())
