"""Builds a feed's next checkpoint from its last one and the loads outside that."""

from appendload.query.checkpoints.find import CheckpointedFeed
from appendload.query.checkpoints.manifest import Checkpoint, Manifest, settings_hash, sort_order, store_manifest
from appendload.query.checkpoints.shortcut import shortcut
from appendload.query.checkpoints.writing import write_rows
from appendload.rule import names
from appendload.rule.engine import parquet_file

_MANY_FILES = 32
_MANY_ROWS = 100_000


def is_behind(feed: CheckpointedFeed) -> bool:
    """Whether a new checkpoint would make `F` any simpler."""
    if feed.checkpoint:
        return bool(feed.since.new_loads or feed.since.new_covers)
    return len(feed.since.new_loads) > 1 or feed.keys_may_clash()


def is_worth_building(feed: CheckpointedFeed) -> bool:
    """Building one costs about a read and a write of the table, so a run waits until queries would gain enough."""
    new_loads = feed.since.new_loads
    enough_rows = max(_MANY_ROWS, feed.checkpoint.manifest.rows // 5 if feed.checkpoint else 0)
    return (len(new_loads) >= _MANY_FILES or sum(one.rows or 0 for one in new_loads) >= enough_rows) and is_behind(feed)


def build(feed: CheckpointedFeed) -> Checkpoint:
    cache, covers = feed.rows.ledger.cache, feed.candidate_covers()
    steps = shortcut(feed, keep_covered=True).given(deleted_when=None)
    if covers:
        steps = steps.materializing("winners")
    order = f"order by {names(sort_order(feed.feed))}" if feed.feed.key else ""
    loads = [one.data for one in feed.candidates if one.data]
    with cache.lake.scratch() as scratch:
        write_rows(feed.rows, f"from ({steps.select('next_checkpoint')}) {order}", scratch / "winners")
        counts = f"select count(*), count(*) filter (_covered) from {parquet_file(scratch / 'winners')}"
        [(rows, covered_rows)] = feed.db.execute(counts).fetchall()
        spans, also_spanned = None, []
        if feed.feed.rule.has_spans:
            write_rows(feed.rows, feed.steps.select("spans"), scratch / "spans")
            spans = cache.put("spans", ".parquet", scratch / "spans")
            also_spanned = sorted({one.data for one in feed.rows.loaded if one.data}.difference(loads))
        winners = cache.put(f"winners-{settings_hash(feed.rows.state.steps)}", ".parquet", scratch / "winners")
        manifest = Manifest(loads, covers, winners, rows, covered_rows, spans, also_spanned)
        return store_manifest(cache, feed.rows.state.steps, manifest, scratch)
