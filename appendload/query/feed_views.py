"""Binds one feed's views to the exact files that its ledger names."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

import duckdb

from appendload.config import Feed
from appendload.errors import UsageError
from appendload.lazy import lazy
from appendload.ledger import Delivery, Entry, Ledger, State
from appendload.query.candidates import Candidates
from appendload.query.checkpoint import Checkpoint, checkpoints
from appendload.query.contracts import projection, row_types, stored_columns
from appendload.query.definitions import definition
from appendload.query.scans import REJECTS, SCHEMA, Scans, no_rows
from appendload.query.shortcut import shortcut
from appendload.rule import Steps, literal, name

_FETCHED_TO_BIND = 64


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

    def rows_of(self, deliveries: Iterable[Delivery], at_hand: bool = False) -> str:
        """The relation `loaded_rows`, for just these deliveries."""
        return self.rows_in(((one.contract, one.data) for one in deliveries if one.contract and one.data), at_hand)

    def rows_in(self, loads: Iterable[tuple[str, str]], at_hand: bool = False) -> str:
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
            parts.append(f"select {columns} from {self.scans.of(keys, row_types(stored), at_hand)}")
        return "\nunion all\n".join(parts) or no_rows(row_types(self.feed.columns))

    def rejected_rows(self) -> str:
        keys = [one.rejects for one in self.deliveries if one.rejects]
        return f"select * from {self.scans.of(keys, REJECTS)}" if keys else no_rows(REJECTS)

    @lazy
    def candidates(self) -> Candidates:
        return Candidates(self.feed, self.state)

    @lazy
    def checkpoint(self) -> Checkpoint | None:
        """The best one, with its objects held open."""
        derived = self.ledger.derived
        for found in checkpoints(derived, self.feed, self.candidates) if self.loaded else ():
            if all(self.scans.hold_derived(derived, key) for key in (found.winners, found.spans) if key):
                return found
        return None

    @lazy
    def fresh(self) -> list[Delivery]:
        """The loads that can have a current row and are outside the checkpoint."""
        inside = set(self.checkpoint.loads if self.checkpoint else ())
        return [one for one in self.candidates.loads if one.data not in inside]

    @property
    def checkpoint_rows(self) -> str:
        assert self.checkpoint
        types = row_types(self.feed.columns) | {"_covered": "boolean"}
        return f"select * from {self.scans.of([self.checkpoint.winners], types)}"

    @lazy
    def _unspanned(self) -> list[Delivery]:
        if not (self.feed.rule.scope or self.feed.rule.window):
            return []
        known = {*self.checkpoint.loads, *self.checkpoint.also_spanned} if self.checkpoint else set()
        return [one for one in self.loaded if one.data not in known]

    @property
    def spans(self) -> str:
        """The step `spans`, reading the rows of only those loads that the checkpoint does not know."""
        spans = self.state.steps.bind(loaded_rows=self.rows_of(self._unspanned)).select("spans")
        if not (self.checkpoint and self.checkpoint.spans):
            return spans
        outdated = ", ".join(literal(one) for one in ("", *(one.delivery for one in self._unspanned)))
        stored = f"read_parquet({literal(self.scans.held[self.checkpoint.spans])})"
        return f"({spans})\nunion all\nselect * from {stored} where _delivery not in ({outdated})"

    @lazy
    def steps(self) -> Steps:
        """The plain rule over the loaded deliveries, with what is small worked out once."""
        steps = self.state.steps.bind(loaded_rows=self.rows_of(self.loaded))
        if self.feed.rule.scope or self.feed.rule.window:
            steps = steps.bind(spans=self.spans)
        if not self.feed.rule.covers or (not self.ledger.lake.store.root and len(self._unspanned) > _FETCHED_TO_BIND):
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
        return definition(self.steps if suffix else shortcut(self), suffix)

    def raising(self, suffix: str, error: str) -> str:
        """A definition with the right columns, and this error in place of rows."""
        rows, rejects = no_rows(row_types(self.feed.columns), error), no_rows(REJECTS, error)
        return definition(self.state.steps.bind(loaded_rows=rows, rejected_rows=rejects), suffix)
