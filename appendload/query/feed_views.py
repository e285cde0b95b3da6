"""Binds one feed's views to the exact files that its ledger names."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property

import duckdb

from appendload.config import Feed
from appendload.errors import UsageError
from appendload.ledger import Delivery, Entry, Ledger, State
from appendload.query.contracts import projection, row_types, stored_columns
from appendload.query.definitions import definition
from appendload.query.scans import REJECTS, Scans, no_rows
from appendload.rule import Steps, name

SCHEMA = "_appendload"


class FeedViews:
    def __init__(
        self, db: duckdb.DuckDBPyConnection, scans: Scans, ledger: Ledger, feed: Feed, known_at: datetime | None
    ) -> None:
        self.db, self.scans, self.ledger, self.feed, self.name = db, scans, ledger, feed, ledger.feed_name
        self.entries: list[Entry] = ledger.entries(known_at=known_at)
        self.state = State(db, Steps(self.name, feed), self.entries, self.table)
        self.deliveries = self.state.deliveries
        self.loaded = [one for one in self.deliveries if one.status == "loaded"]

    def table(self, step: str) -> str:
        return f"{SCHEMA}.{name(f'{self.name}.{step}')}"

    def rows_of(self, deliveries: Iterable[Delivery]) -> str:
        """The relation `loaded_rows`, for just these deliveries."""
        return self.rows_in((one.contract, one.data) for one in deliveries if one.contract and one.data)

    def rows_in(self, loads: Iterable[tuple[str, str]]) -> str:
        """The same, from each load's contract and object."""
        by_contract = defaultdict(list)
        for contract, key in loads:
            by_contract[contract].append(key)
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

    @cached_property
    def steps(self) -> Steps:
        """The plain rule over the loaded deliveries, with what is small worked out once."""
        steps = self.state.steps.bind(loaded_rows=self.rows_of(self.loaded))
        if not self.feed.covers:
            return steps
        try:
            self.db.execute(f"create table {self.table('coverage')} as {steps.select('coverage')}")
        except duckdb.Error:  # The same error then comes to those who query these rows, and to nobody else.
            return steps.given(rows_unreadable=True)
        return steps.bind(coverage=f"select * from {self.table('coverage')}")

    def definition(self, suffix: str) -> str:
        if suffix == "_rejects":
            return definition(self.state.steps.bind(rejected_rows=self.rejected_rows()), suffix)
        if suffix == "_versions":
            return definition(self.state.steps.bind(loaded_rows=self.rows_of(self.deliveries)), suffix)
        return definition(self.steps, suffix)
