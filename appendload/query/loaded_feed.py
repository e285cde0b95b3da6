"""One feed's ledger in a connection, and SQL that reads exactly the files that it names."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

import duckdb

from appendload.config import Feed
from appendload.errors import UsageError
from appendload.ledger import Delivery, Ledger
from appendload.ledger.statuses import read_state, table_name
from appendload.query.older_contracts import projection, row_types, stored_columns
from appendload.query.scans import REJECTS, SCHEMA, Scans, no_rows
from appendload.rule import Steps


class LoadedFeed:
    def __init__(
        self, db: duckdb.DuckDBPyConnection, scans: Scans, ledger: Ledger, feed: Feed, known_at: datetime | None
    ) -> None:
        self.db, self.ledger, self.feed, self._scans = db, ledger, feed, scans
        self.entries = ledger.entries(known_at)
        self.state = read_state(db, Steps.of(ledger.feed_name, feed), self.entries, SCHEMA)
        self.loaded = [one for one in self.state.deliveries if one.status == "loaded"]

    def table(self, step: str) -> str:
        return table_name(SCHEMA, self.ledger.feed_name, step)

    def rows_of(self, deliveries: Iterable[Delivery], fetch_now: bool = False) -> str:
        """The relation `loaded_rows`, for just these deliveries."""
        return self.rows_in(((one.contract, one.data) for one in deliveries if one.contract and one.data), fetch_now)

    def rows_in(self, loads: Iterable[tuple[str, str]], fetch_now: bool = False) -> str:
        """The same, from each load's contract and object."""
        by_contract = defaultdict(list)
        for contract, key in loads:
            by_contract[contract].append(key)
        parts = []
        for contract, keys in by_contract.items():
            stored = stored_columns(self.ledger, self.feed, contract)
            try:
                columns = projection(self.ledger.feed_name, self.feed, stored)
            except UsageError as error:
                return no_rows(row_types(self.feed.columns), str(error))
            parts.append(f"select {columns} from {self._scans.of(keys, row_types(stored), fetch_now)}")
        return "\nunion all\n".join(parts) or no_rows(row_types(self.feed.columns))

    def rejected_rows(self) -> str:
        keys = [one.rejects for one in self.state.deliveries if one.rejects]
        return f"select * from {self._scans.of(keys, REJECTS)}" if keys else no_rows(REJECTS)

    def hold_cached(self, key: str) -> str | None:
        return self._scans.hold_cached(self.ledger.cache, key)

    def checkpoint_rows(self, key: str) -> str:
        return f"select * from {self._scans.of([key], row_types(self.feed.columns) | {'_covered': 'boolean'})}"
