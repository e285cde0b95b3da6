"""Checks a checkpoint, and the stored past, against the rule with no cache."""

from appendload.query.checkpoints.current import quick_steps, shortcut
from appendload.query.checkpoints.find import best_checkpoint, candidates
from appendload.query.checkpoints.past import as_of_steps, history_steps, stored_past
from appendload.query.checkpoints.plain import spans
from appendload.query.group import Group
from appendload.rule import Steps
from appendload.rule.engine import fingerprint


def wrong_manifests(group: Group) -> list[str]:
    """The keys of those in use whose rows are not the rule's."""
    in_use = [(best_checkpoint(group), _checkpoint_queries), (stored_past(group), _past_queries)]
    wrong = []
    for stored, queries in in_use:
        if stored:
            pairs = queries(group, group.steps.bind(loaded_rows=group.rows_of(group.loaded)))
            if any(fingerprint(group.db, quick) != fingerprint(group.db, slow) for quick, slow in pairs):
                wrong.append(stored.key)
    return wrong


def _checkpoint_queries(group: Group, plain: Steps) -> list[tuple[str, str]]:
    """Covered winners and tombstones are compared too, since they decide what a late file can change."""
    of_candidates = plain.bind(loaded_rows=group.rows_of(candidates(group))).given(all_keys_wanted=True)
    pairs = [
        (shortcut(group).select("current"), plain.select("current")),
        (quick_steps(group, keep_covered=True).select("winners"), of_candidates.select("winners")),
    ]
    if group.feed.rule.has_spans:
        counting = f"select delivery from ({plain.select('loaded_deliveries')})"
        pairs.append((f"from ({spans(group)}) where _delivery in ({counting})", plain.select("spans")))
    return pairs


def _past_queries(group: Group, plain: Steps) -> list[tuple[str, str]]:
    return [
        (history_steps(group).select("history"), plain.select("history")),
        (as_of_steps(group).given(as_of="'infinity'::timestamptz").select("current"), plain.select("current")),
    ]
