"""Builds a feed's next checkpoint from its last one and the loads outside that."""

from appendload.query.checkpoints.current import keys_may_clash, quick_steps
from appendload.query.checkpoints.find import best_manifest, candidate_covers, candidates, since_checkpoint
from appendload.query.checkpoints.manifest import Checkpoint, Manifest, settings_hash, sort_order, store_manifest
from appendload.query.checkpoints.plain import plain_rule
from appendload.query.checkpoints.writing import write_rows
from appendload.query.group import Group
from appendload.rule import names
from appendload.rule.engine import parquet_file

_MANY_FILES = 32
_MANY_ROWS = 100_000
_LONG_LEDGER = 200  # Entries.
_ROWS_FOR_AN_ENTRY = 100  # Writing this many costs about as much as reading one entry and working out its status.


def is_behind(group: Group) -> bool:
    """Whether a new checkpoint would make `F` any simpler."""
    since = since_checkpoint(group)
    if best_manifest(group):
        return bool(since.new_loads or since.new_covers)
    return len(since.new_loads) > 1 or keys_may_clash(group)


def is_worth_building(group: Group) -> bool:
    """Building one costs about a read and a write of the table, so a run waits until queries would gain enough."""
    new_loads, manifest = since_checkpoint(group).new_loads, best_manifest(group)
    enough_rows = max(_MANY_ROWS, manifest.rows // 5 if manifest else 0)
    is_much = len(new_loads) >= _MANY_FILES or sum(load.rows or 0 for load in new_loads) >= enough_rows
    rows = (manifest.rows if manifest else 0) + sum(load.rows or 0 for load in new_loads)
    # With no load outside the checkpoint, a query need not read the ledger.
    if len(group.entries) > _LONG_LEDGER and rows <= _ROWS_FOR_AN_ENTRY * len(group.entries):
        return bool(new_loads or since_checkpoint(group).new_covers)
    return is_much and is_behind(group)


def build(group: Group) -> Checkpoint:
    cache, covers, settings = group.ledger.cache, candidate_covers(group, group.steps), settings_hash(group.steps)
    steps = quick_steps(group, keep_covered=True).given(deleted_when=None)
    if covers:
        steps = steps.materializing("winners")
    loads = [load.data for load in candidates(group) if load.data]
    with cache.lake.scratch() as scratch:
        write_rows(group, steps.select("next_checkpoint"), scratch / "winners", names(sort_order(group.feed)))
        counts = f"select count(*), count(*) filter (_covered) from {parquet_file(scratch / 'winners')}"
        [(rows, covered_rows)] = group.db.execute(counts).fetchall()
        spans, also_spanned = None, []
        if group.feed.rule.has_spans:
            write_rows(group, plain_rule(group).select("spans"), scratch / "spans")
            spans = cache.put("spans", ".parquet", scratch / "spans")
            also_spanned = sorted({load.data for load in group.loaded if load.data}.difference(loads))
        winners = cache.put(f"winners-{settings}", ".parquet", scratch / "winners")
        manifest = Manifest(loads, covers, winners, rows, covered_rows, spans, also_spanned)
        return Checkpoint(store_manifest(cache, f"checkpoint-{settings}", manifest, scratch), manifest)
