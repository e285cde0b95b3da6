"""The deliveries of a feed, or of one group of its suppliers, and SQL that reads exactly their files."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import duckdb

from appendload.errors import UsageError
from appendload.ledger import Delivery, Entry, Ledger, LedgerState
from appendload.ledger.statuses import table_name
from appendload.query.older_contracts import counted_types, projection, row_types, stored_columns
from appendload.query.scans import REJECTS, SCHEMA, Scans, no_rows


class LoadedFeed:
    def __init__(
        self, db: duckdb.DuckDBPyConnection, scans: Scans, ledger: Ledger, entries: list[Entry], state: LedgerState
    ) -> None:
        self.db, self.ledger, self.entries, self.state, self._scans = db, ledger, entries, state, scans
        self.feed, self.fetches_early = state.steps.feed, scans.fetches_early
        self.loaded = [one for one in self.state.deliveries if one.status == "loaded"]
        if self.feed.rule.has_spans and any(one.spans for one in self.loaded):
            steps = state.steps.given(has_removed_rows=True).bind(removed_rows=self.removed_rows_of(self.loaded))
            self.state = replace(state, steps=steps)

    def table(self, step: str) -> str:
        return table_name(SCHEMA, self.state.steps.label, step)

    def rows_of(self, deliveries: Iterable[Delivery], fetch_now: bool = False) -> str:
        """The relation `loaded_rows`, for just these deliveries."""
        return self.rows_in(((one.contract, one.data) for one in deliveries if one.contract and one.data), fetch_now)

    def removed_rows_of(self, deliveries: Iterable[Delivery]) -> str:
        """The relation `removed_rows`, for just these deliveries."""
        return self.rows_in((one.contract, one.spans) for one in deliveries if one.contract and one.spans)

    def rows_in(self, loads: Iterable[tuple[str, str]], fetch_now: bool = False) -> str:
        """Rows in today's columns, from each load's contract and object."""
        by_contract, current = defaultdict(list), self.feed.contract_hashes
        for contract, key in loads:
            by_contract[self.feed.contract.hash if contract in current else contract].append(key)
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

    def hold_cached(self, key: str, only_in_part: bool = False) -> str | None:
        return self._scans.hold_cached(self.ledger.cache, key, only_in_part)

    def checkpoint_rows(self, key: str) -> str:
        return f"select * from {self._scans.of([key], counted_types(self.feed) | {'_covered': 'boolean'})}"
