"""Binds one feed's views to the exact files that its ledger names."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

import duckdb

from appendload.config import Feed
from appendload.errors import UsageError
from appendload.ledger import Delivery, Ledger, store_statuses
from appendload.query.contracts import projection, row_types, stored_columns
from appendload.query.scans import REJECTS, Scans, no_rows
from appendload.rule import Steps, name

SCHEMA = "_appendload"


class FeedViews:
    def __init__(
        self, db: duckdb.DuckDBPyConnection, scans: Scans, ledger: Ledger, feed: Feed, known_at: datetime | None
    ) -> None:
        self.db, self.scans, self.ledger, self.feed, self.name = db, scans, ledger, feed, ledger.feed_name
        steps = Steps(self.name, feed)
        self.deliveries = store_statuses(db, steps, ledger.entries(known_at=known_at), self.table("statuses"))
        self.loaded = [one for one in self.deliveries if one.status == "loaded"]
        self.steps = steps.bind(statuses=f"select * from {self.table('statuses')}")

    def table(self, step: str) -> str:
        return f"{SCHEMA}.{name(f'{self.name}.{step}')}"

    def rows_of(self, deliveries: Iterable[Delivery]) -> str:
        """The relation `loaded_rows`, for just these deliveries."""
        by_contract = defaultdict(list)
        for one in deliveries:
            if one.contract and one.data:
                by_contract[one.contract].append(one.data)
        parts = []
        for contract, keys in by_contract.items():
            stored = stored_columns(self.ledger, self.feed, contract)
            try:
                columns = projection(self.name, self.feed, stored)
            except UsageError as error:
                return no_rows(row_types(self.feed.columns), str(error))
            parts.append(f"select {columns} from {self.scans.of(keys, row_types(stored))}")
        return "\nunion all\n".join(parts) or no_rows(row_types(self.feed.columns))

    def rejected_rows(self) -> str:
        keys = [one.rejects for one in self.deliveries if one.rejects]
        return f"select * from {self.scans.of(keys, REJECTS)}" if keys else no_rows(REJECTS)

    def select(self, step: str) -> str:
        if step == "rejects":
            return self.steps.bind(rejected_rows=self.rejected_rows()).select(step)
        served = self.deliveries if step == "versions" else self.loaded
        return self.steps.bind(loaded_rows=self.rows_of(served)).select(step)
