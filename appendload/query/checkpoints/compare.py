"""Checks a checkpoint against the plain rule."""

from appendload.query.checkpoints.find import CheckpointedFeed
from appendload.query.checkpoints.past import Past
from appendload.query.checkpoints.shortcut import shortcut
from appendload.rule.engine import fingerprint


def checkpoint_agrees(feed: CheckpointedFeed) -> bool:
    """Covered winners and tombstones are compared too, since they decide what a late file can change."""
    plain = feed.rows.state.steps.bind(loaded_rows=feed.rows.rows_of(feed.rows.loaded))
    of_candidates = plain.bind(loaded_rows=feed.rows.rows_of(feed.candidates)).given(all_keys_wanted=True)
    pairs = [
        (shortcut(feed).select("current"), plain.select("current")),
        (shortcut(feed, keep_covered=True).select("winners"), of_candidates.select("winners")),
    ]
    if feed.feed.rule.has_spans:
        counting = f"select delivery from ({plain.select('loaded_deliveries')})"
        pairs.append((f"from ({feed.spans}) where _delivery in ({counting})", plain.select("spans")))
    return all(fingerprint(feed.db, quick) == fingerprint(feed.db, slow) for quick, slow in pairs)


def past_agrees(feed: CheckpointedFeed, past: Past) -> bool:
    plain = feed.rows.state.steps.bind(loaded_rows=feed.rows.rows_of(feed.rows.loaded))
    pairs = [(past.history_steps().select("history"), plain.select("history"))]
    now = {"as_of": "'infinity'::timestamptz"}
    pairs.append((past.as_of_steps().given(**now).select("current"), plain.select("current")))
    return all(fingerprint(feed.db, quick) == fingerprint(feed.db, slow) for quick, slow in pairs)
