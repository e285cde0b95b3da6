"""A DuckDB connection with the lake's views."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime

import duckdb

from appendload.config import Config
from appendload.errors import AppendloadError, DataError, StoreError, UsageError
from appendload.ledger import Ledger
from appendload.query.feed_views import SCHEMA, FeedViews
from appendload.query.scans import Scans
from appendload.rule import name, open_duckdb, sql_error
from appendload.store import Lake
from appendload.text import printable_lines

STEP_OF_SUFFIX = {"": "current", "_versions": "versions", "_rejects": "rejects"}
_READS_CATALOG = re.compile(r"\b(show|information_schema|duckdb_\w+|sqlite_\w+|pg_\w+|query|query_table)\b", re.I)


def words(sql: str) -> set[str]:
    """All that could be a name in this SQL. Too many does no harm."""
    return {*re.findall(r"\w+", sql.lower()), *re.findall(r"[\w-]+", sql.lower())}


class Session:
    """Views are bound when first needed, to the ledger as it stands then."""

    def __init__(self, config: Config, lake: Lake, known_at: datetime | None = None) -> None:
        self.config, self.lake, self.known_at = config, lake, known_at
        self.db = open_duckdb()
        self.db.execute(f"create schema {SCHEMA}")
        self.scans = Scans(self.db, lake)
        self._feeds: dict[str, FeedViews] = {}
        self._made: set[str] = set()

    def feed(self, feed_name: str, ledger: Ledger | None = None) -> FeedViews:
        if feed_name not in self._feeds:
            feed, ledger = self.config.feed(feed_name), ledger or Ledger(self.lake, feed_name)
            self._feeds[feed_name] = FeedViews(self.db, self.scans, ledger, feed, self.known_at)
        return self._feeds[feed_name]

    def bind_all(self, feeds: Iterable[str] | None = None) -> None:
        chosen = self.config.chosen(feeds)
        for feed_name in chosen:
            for suffix in STEP_OF_SUFFIX:
                self._feed_view(feed_name, suffix)
        self._deliveries(chosen)

    def bind_for(self, sql: str) -> None:
        """Bind only what this SQL can use, so that it pays for no other feed."""
        if _READS_CATALOG.search(sql):
            return self.bind_all()
        used = words(sql)
        for feed_name in self.config.feeds:
            for suffix in STEP_OF_SUFFIX:
                if (feed_name + suffix).lower() in used:
                    self._feed_view(feed_name, suffix)
        if "deliveries" in used:
            self._deliveries(self.config.feeds)

    def _feed_view(self, feed_name: str, suffix: str) -> None:
        if (view := feed_name + suffix) not in self._made:
            with self.errors(own=False):
                self.db.execute(f"create view {name(view)} as {self.feed(feed_name).select(STEP_OF_SUFFIX[suffix])}")
            self._made.add(view)

    def _deliveries(self, feeds: Iterable[str]) -> None:
        if "deliveries" not in self._made:
            parts = (f"({self.feed(feed_name).select('deliveries')})" for feed_name in feeds)
            self.db.execute(f"create view deliveries as {' union all '.join(parts)}")
            self._made.add("deliveries")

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
        except (duckdb.Error, OSError) as error:
            raise self._worded(error, own) from None

    def _worded(self, error: Exception, own: bool) -> AppendloadError:
        if self.scans.faults:
            return self.scans.faults[0]
        said = sql_error(error)
        if re.search(r"/(data|rejects|cache)/\S+-[0-9a-f]{16}\.parquet|appendload verify", said):
            return DataError(
                said if "appendload verify" in said else f"{said} Run `appendload verify --deep --repair`."
            )
        if isinstance(error, duckdb.OutOfMemoryException) or "No space left" in said:
            return StoreError(said)
        if isinstance(error, duckdb.CatalogException) and "Table" in said:
            return UsageError(f"{said.split(' Did you mean')[0]} There are: {', '.join(self.config.built_in_views)}.")
        return UsageError(printable_lines(str(error)) if own else said)
