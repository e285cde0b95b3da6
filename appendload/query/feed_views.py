"""One feed's views, bound to the ledger as it stood at one moment."""

from appendload.checkpoint import CheckpointedFeed, shortcut
from appendload.query.definitions import definition
from appendload.query.loaded_feed import LoadedFeed
from appendload.query.older_contracts import row_types
from appendload.query.scans import REJECTS, no_rows
from appendload.rule import Steps


class FeedViews:
    def __init__(self, rows: LoadedFeed) -> None:
        self.rows, self.checkpointed = rows, CheckpointedFeed(rows)
        self.name, self.feed, self.ledger, self.entries = rows.ledger.feed_name, rows.feed, rows.ledger, rows.entries
        self.state, self.deliveries, self.loaded = rows.state, rows.state.deliveries, rows.loaded

    @property
    def steps(self) -> Steps:
        """The plain rule over the loaded deliveries."""
        return self.checkpointed.steps

    def current_steps(self) -> Steps:
        """The quickest way to `current`."""
        return shortcut(self.checkpointed)

    def definition(self, suffix: str) -> str:
        if suffix == "_rejects":
            return definition(self.state.steps.bind(rejected_rows=self.rows.rejected_rows()), suffix)
        if suffix == "_versions":
            return definition(self.state.steps.bind(loaded_rows=self.rows.rows_of(self.deliveries)), suffix)
        return definition(self.steps if suffix else self.current_steps(), suffix)

    def failing_definition(self, suffix: str, error: str) -> str:
        """A definition with the right columns, and this error in place of rows."""
        rows, rejects = no_rows(row_types(self.feed.columns), error), no_rows(REJECTS, error)
        return definition(self.state.steps.bind(loaded_rows=rows, rejected_rows=rejects), suffix)
