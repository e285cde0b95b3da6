"""`F` without reading the ledger, while the memo says that the checkpoints have all of it."""

from appendload.config import Feed
from appendload.ledger import Ledger
from appendload.query.checkpoints.manifest import Checkpoint
from appendload.query.definitions import definition
from appendload.query.expired_needs import expired_needs
from appendload.query.feed_queries import FeedQueries
from appendload.query.older_contracts import counted_types
from appendload.query.scans import Scans
from appendload.rule import groups_of
from appendload.rule.settings import row_settings


def note_whole_checkpoints(queries: FeedQueries, checkpoints: list[Checkpoint]) -> None:
    """There is one for each group, and none is behind."""
    if not expired_needs(queries):
        stamp = queries.ledger.stamp(row_settings(queries.feed))
        queries.ledger.memo.note("checkpoints", stamp, [checkpoint.manifest.winners for checkpoint in checkpoints])


def definition_from_checkpoints(scans: Scans, ledger: Ledger, feed: Feed) -> str | None:
    keys = ledger.memo.get("checkpoints", ledger.stamp(row_settings(feed)))
    if not keys or not all(scans.open_cached(ledger.cache, key) for key in keys):
        return None
    stored = (scans.of([key], counted_types(feed) | {"_covered": "boolean"}) for key in keys)
    groups = [
        steps.given(may_be_covered=False).bind(winners=f"select * from {winners} where not _covered")
        for steps, winners in zip(groups_of(ledger.feed_name, feed), stored, strict=True)
    ]
    return definition(groups, "")
