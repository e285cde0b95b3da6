"""Builds a feed's next checkpoint from its last one and the loads outside that."""

import json
from dataclasses import asdict, replace
from pathlib import Path

from appendload.query.checkpoint import Checkpoint, sort_order, stem
from appendload.query.feed_views import FeedViews
from appendload.query.shortcut import shortcut
from appendload.rule import literal, names
from appendload.rule.engine import exact_path

_MANY_FILES = 32
_MANY_ROWS = 100_000


def is_behind(views: FeedViews) -> bool:
    """Whether a new checkpoint would make `F` any simpler."""
    if last := views.checkpoint:
        return bool(views.fresh) or last.covers != views.candidates.covers
    return len(views.fresh) > 1 or views.candidates.need_ranking(views.fresh)


def pays(views: FeedViews) -> bool:
    """Building one costs about a read and a write of the table, so it waits until queries would gain enough."""
    rows = sum(one.rows or 0 for one in views.fresh)
    enough = max(_MANY_ROWS, views.checkpoint.rows // 5 if views.checkpoint else 0)
    return is_behind(views) and (len(views.fresh) >= _MANY_FILES or rows >= enough)


def build(views: FeedViews) -> Checkpoint:
    feed, derived = views.feed, views.ledger.derived
    steps = shortcut(views, keep_covered=True).given(deleted_when=None)
    if views.candidates.covers:
        steps = replace(steps, materialized=frozenset({"winners"}))
    order = f"order by {names(sort_order(feed))}" if feed.key else ""
    loads = [one.data for one in views.candidates.loads if one.data]
    with derived.lake.scratch() as scratch:
        _copy(views, f"from ({steps.select('next_checkpoint')}) {order}", scratch / "winners")
        written = f"read_parquet({literal(exact_path(scratch / 'winners'))}, hive_partitioning = false)"
        [(rows, covered)] = views.db.execute(f"select count(*), count(*) filter (_covered) from {written}").fetchall()
        spans, others = None, []
        if feed.rule.scope or feed.rule.window:
            _copy(views, views.spans, scratch / "spans")
            spans = derived.put("spans", ".parquet", scratch / "spans")
            others = sorted({one.data for one in views.loaded if one.data}.difference(loads))
        winners = derived.put("winners", ".parquet", scratch / "winners")
        built = Checkpoint("", loads, views.candidates.covers, winners, rows, covered, spans, others)
        manifest = {field: value for field, value in asdict(built).items() if field != "key"}
        (scratch / "manifest").write_text(json.dumps(manifest, sort_keys=True))
        return replace(built, key=derived.put(f"{stem(feed)}-{len(loads)}", ".json", scratch / "manifest"))


def _copy(views: FeedViews, query: str, target: Path) -> None:
    views.db.execute(f"copy ({query}) to {literal(str(target))} (format parquet, compression zstd)")
