"""One feed's views, bound to the ledger as it stood at one moment."""

from collections import defaultdict
from typing import Any

import duckdb

from appendload.config import Feed
from appendload.lazy import lazy
from appendload.ledger import Delivery, Entry, Ledger, LedgerState, all_deliveries
from appendload.ledger.statuses import read_states
from appendload.query.checkpoints import CheckpointedFeed, Past, shortcut
from appendload.query.definitions import definition
from appendload.query.loaded_feed import LoadedFeed
from appendload.query.older_contracts import row_types
from appendload.query.scans import REJECTS, SCHEMA, Scans, no_rows
from appendload.rule import Steps, groups_of


class GroupViews:
    """The part of a feed's views that comes from the suppliers who share one rule. Most feeds have one group."""

    def __init__(self, rows: LoadedFeed) -> None:
        self.rows, self.checkpointed = rows, CheckpointedFeed(rows)
        self.past = Past(self.checkpointed)
        self.name, self.feed, self.ledger, self.entries = rows.ledger.feed_name, rows.feed, rows.ledger, rows.entries
        self.state, self.deliveries, self.loaded = rows.state, rows.state.deliveries, rows.loaded

    @lazy
    def by_supplier(self) -> dict[str | None, list[Delivery]]:
        """In delivery order. A feed without suppliers has them all under None."""
        found = defaultdict(list)
        for one in self.deliveries:
            found[one.supplier].append(one)
        return dict(sorted(found.items()))

    @lazy
    def detected(self) -> dict[str, dict[str, Any]]:
        """What the load that serves each delivery detected in its file, by the delivery's id."""
        by_data = {entry["data"]: entry["detected"] for entry in self.entries if entry["kind"] == "load"}
        return {one.delivery: by_data[one.data] for one in self.deliveries if one.data}

    @property
    def steps(self) -> Steps:
        """The plain rule over the loaded deliveries."""
        return self.checkpointed.steps

    @lazy
    def current_steps(self) -> Steps:
        """The quickest way to `current`."""
        return shortcut(self.checkpointed)

    def steps_for(self, suffix: str) -> Steps:
        if suffix == "_rejects":
            return self.state.steps.bind(rejected_rows=self.rows.rejected_rows())
        if suffix == "_versions":
            return self.state.steps.bind(loaded_rows=self.rows.rows_of(self.deliveries))
        if suffix == "_history":
            return self.past.history_steps()
        if suffix == "_restatements":
            return self.past.interval_steps()
        return self.past.as_of_steps() if suffix else self.current_steps


class FeedViews:
    def __init__(
        self,
        db: duckdb.DuckDBPyConnection,
        scans: Scans,
        ledger: Ledger,
        feed: Feed,
        entries: list[Entry],
        states: list[LedgerState] | None = None,
    ) -> None:
        self.name, self.feed, self.ledger, self.entries = ledger.feed_name, feed, ledger, entries
        states = states or read_states(db, groups_of(self.name, feed), entries, SCHEMA)
        self.groups = [GroupViews(LoadedFeed(db, scans, ledger, self.entries, state)) for state in states]
        self.deliveries = all_deliveries(states)

    def group_of(self, one: Delivery) -> GroupViews:
        return next(group for group in self.groups if one.supplier in group.by_supplier)

    def definition(self, suffix: str) -> str:
        return definition([group.steps_for(suffix) for group in self.groups], suffix, deferred=bool(suffix))

    def failing_definition(self, suffix: str, error: str) -> str:
        """A definition with the right columns, and this error in place of rows."""
        rows, rejects = no_rows(row_types(self.feed.columns), error), no_rows(REJECTS, error)
        steps = [
            group.state.steps.bind(loaded_rows=rows, removed_rows=rows, rejected_rows=rejects) for group in self.groups
        ]
        return definition(steps, suffix)
