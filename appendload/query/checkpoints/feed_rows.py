"""What a checkpoint needs from a feed that is bound to a connection. `query/loaded_feed.py` supplies it."""

from collections.abc import Iterable
from typing import Protocol

import duckdb

from appendload.config import Feed
from appendload.ledger import Delivery, Ledger, LedgerState


class FeedRows(Protocol):
    db: duckdb.DuckDBPyConnection
    feed: Feed
    ledger: Ledger
    state: LedgerState
    loaded: list[Delivery]
    fetches_early: bool

    def table(self, step: str) -> str:
        """A name under which a step's result can be stored in the connection."""

    def rows_of(self, deliveries: Iterable[Delivery], fetch_now: bool = False) -> str:
        """The relation `loaded_rows`, for just these deliveries."""

    def removed_rows_of(self, deliveries: Iterable[Delivery]) -> str:
        """The relation `removed_rows`, for just these deliveries."""

    def hold_cached(self, key: str, only_in_part: bool = False) -> str | None:
        """The path from which an object of the feed's cache can be read. See `Scans.hold_cached`."""

    def checkpoint_rows(self, key: str) -> str:
        """A SELECT of the winners in an object that is held."""
