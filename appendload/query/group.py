"""The suppliers of a feed who share one rule: their deliveries, and SQL that reads exactly their files."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import wraps
from typing import TypeVar, cast

import duckdb

from appendload.detected import Detected
from appendload.errors import UsageError
from appendload.lazy import lazy
from appendload.ledger import Delivery, Entry, Ledger
from appendload.ledger.statuses import deliveries_in, table_name
from appendload.ledger.worked_out import WorkedOut
from appendload.query.older_contracts import counted_types, projection, row_types, stored_columns
from appendload.query.scans import REJECTS, SCHEMA, Scans, no_rows
from appendload.rule import Steps

Result = TypeVar("Result")


class Group:
    """Most feeds have one. Every question about rows is a function of it.

    `steps` is bound to the ledger, but to no rows. Bind `loaded_rows` to those that you need with `rows_of`, or take
    `plain_rule(group)` or `shortcut(group)` from `checkpoints/`.
    """

    def __init__(
        self,
        db: duckdb.DuckDBPyConnection,
        scans: Scans,
        ledger: Ledger,
        entries: list[Entry],
        steps: Steps,
        worked_out: WorkedOut | None = None,
    ) -> None:
        self.db, self.scans, self.ledger, self.entries, self.steps = db, scans, ledger, entries, steps
        self.name, self.feed = steps.feed_name, steps.feed
        self.deliveries = deliveries_in(db, steps, worked_out)
        self.loaded = [delivery for delivery in self.deliveries if delivery.status == "loaded"]
        self.remembered: dict[object, object] = {}
        if self.feed.rule.has_spans and any(load.spans for load in self.loaded):
            self.steps = steps.given(has_removed_rows=True).bind(removed_rows=self.removed_rows_of(self.loaded))

    @lazy
    def by_supplier(self) -> dict[str | None, list[Delivery]]:
        """In delivery order. A feed without suppliers has them all under None."""
        found = defaultdict(list)
        for delivery in self.deliveries:
            found[delivery.supplier].append(delivery)
        return dict(sorted(found.items()))

    @lazy
    def detected(self) -> dict[str, Detected]:
        """What the load that serves each delivery detected in its file, by the delivery's id."""
        by_data = {entry["data"]: entry["detected"] for entry in self.entries if entry["kind"] == "load"}
        return {load.delivery: by_data[load.data] for load in self.deliveries if load.data}

    def at(self, positions: Iterable[int]) -> list[Delivery]:
        """The deliveries at these positions in delivery order."""
        return [self.deliveries[position - 1] for position in positions]

    def table(self, step: str) -> str:
        """A name under which a step's result can be stored in the connection."""
        return table_name(SCHEMA, self.steps.label, step)

    def rows_of(self, deliveries: Iterable[Delivery], fetch_now: bool = False) -> str:
        """The relation `loaded_rows`, for just these deliveries."""
        loads = ((load.contract, load.data) for load in deliveries if load.contract and load.data)
        return self.rows_in(loads, fetch_now)

    def removed_rows_of(self, deliveries: Iterable[Delivery]) -> str:
        """The relation `removed_rows`, for just these deliveries."""
        return self.rows_in((load.contract, load.spans) for load in deliveries if load.contract and load.spans)

    def rows_in(self, loads: Iterable[tuple[str, str]], fetch_now: bool = False) -> str:
        """Rows in today's columns, from each load's contract and object."""
        by_contract, current = defaultdict(list), self.feed.contract_hashes
        for contract, key in loads:
            by_contract[self.feed.contract.hash if contract in current else contract].append(key)
        parts = []
        for contract, keys in by_contract.items():
            stored = stored_columns(self.ledger, self.feed, contract)
            try:
                columns = projection(self.name, self.feed, stored)
            except UsageError as error:
                return no_rows(row_types(self.feed.columns), str(error))
            parts.append(f"select {columns} from {self.scans.of(keys, row_types(stored), fetch_now)}")
        return "\nunion all\n".join(parts) or no_rows(row_types(self.feed.columns))

    def rejected_rows(self) -> str:
        keys = [delivery.rejects for delivery in self.deliveries if delivery.rejects]
        return f"select * from {self.scans.of(keys, REJECTS)}" if keys else no_rows(REJECTS)

    def open_cached(self, key: str, only_in_part: bool = False) -> str | None:
        """The path from which an object of the feed's cache can be read. See `Scans.open_cached`."""
        return self.scans.open_cached(self.ledger.cache, key, only_in_part)

    def checkpoint_rows(self, key: str) -> str:
        """A SELECT of the winners in an object that has been opened."""
        return f"select * from {self.scans.of([key], counted_types(self.feed) | {'_covered': 'boolean'})}"


def once_per_group(function: Callable[[Group], Result]) -> Callable[[Group], Result]:
    """Keeps the result for as long as the group lives. `functools.cache` would keep the group alive for good."""

    @wraps(function)
    def remembering(group: Group) -> Result:
        if function not in group.remembered:
            group.remembered[function] = function(group)
        return cast(Result, group.remembered[function])

    return remembering
