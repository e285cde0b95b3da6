"""One feed's queries, bound to the ledger as it stood at one moment."""

import duckdb

from appendload.config import Feed
from appendload.lazy import lazy
from appendload.ledger import Delivery, Entry, Ledger
from appendload.ledger.statuses import bind_ledger, incomplete_batches
from appendload.query.checkpoints import as_of_steps, history_steps, interval_steps, plain_rule, shortcut
from appendload.query.definitions import definition
from appendload.query.group import Group
from appendload.query.older_contracts import row_types
from appendload.query.scans import REJECTS, SCHEMA, Scans, no_rows
from appendload.refusal import Refusal
from appendload.rule import Steps, groups_of


class FeedQueries:
    """Each of its views is the union over its `groups`.

    Args:
        bound: Each group's steps, if they have been bound to these entries already.
    """

    def __init__(
        self,
        db: duckdb.DuckDBPyConnection,
        scans: Scans,
        ledger: Ledger,
        feed: Feed,
        entries: list[Entry],
        bound: list[Steps] | None = None,
    ) -> None:
        self.name, self.feed, self.ledger, self.entries = ledger.feed_name, feed, ledger, entries
        worked_out = ledger.worked_out(entries)
        bound = bound or bind_ledger(db, groups_of(self.name, feed), entries, SCHEMA, worked_out)
        self.groups = [Group(db, scans, ledger, entries, steps, worked_out) for steps in bound]
        self.deliveries = [delivery for group in self.groups for delivery in group.deliveries]

    @lazy
    def incomplete_batches(self) -> dict[str | None, str]:
        """A warning for each supplier whose newest batch would delete rows and may not."""
        return incomplete_batches(self.groups[0].db, (group.steps for group in self.groups))

    def refusal_of(self, delivery: Delivery) -> Refusal | None:
        """The data behind its `error`. Failures that were recorded in format 1 or 2 have none."""
        return self._refusals.get((delivery.delivery, delivery.error))

    @lazy
    def _refusals(self) -> dict[tuple[str, str | None], Refusal | None]:
        failures = (entry for entry in self.entries if entry["kind"] == "failure")
        return {(failure["delivery"], failure["error"]): failure.get("refusal") for failure in failures}

    def group_of(self, delivery: Delivery) -> Group:
        return next(group for group in self.groups if delivery.supplier in group.by_supplier)

    def steps_for(self, suffix: str) -> list[Steps]:
        """For each group, the quickest way to one of the views."""
        return [_steps_for(group, suffix) for group in self.groups]

    def definition(self, suffix: str, deferred: bool) -> str:
        return definition(self.steps_for(suffix), suffix, deferred=deferred)

    def failing_definition(self, suffix: str, error: str) -> str:
        """A definition with the right columns, and this error in place of rows."""
        rows, rejects = no_rows(row_types(self.feed.columns), error), no_rows(REJECTS, error)
        steps = [group.steps.bind(loaded_rows=rows, removed_rows=rows, rejected_rows=rejects) for group in self.groups]
        return definition(steps, suffix)


def _steps_for(group: Group, suffix: str) -> Steps:
    match suffix:
        case "deliveries":
            return plain_rule(group)
        case "":
            return shortcut(group)
        case "_rejects":
            return group.steps.bind(rejected_rows=group.rejected_rows())
        case "_versions":
            return group.steps.bind(loaded_rows=group.rows_of(group.deliveries))
        case "_history":
            return history_steps(group)
        case "_restatements":
            return interval_steps(group)
        case _:
            return as_of_steps(group)
