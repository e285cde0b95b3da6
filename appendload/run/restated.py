"""Finds out from their rows whether parts that have gone were replaced by the new parts of their batch.

From listings alone, a batch that is written again under new names looks like one that gained a late part and had
its old ones pruned. But only a rewrite sends the same keys again.
"""

from appendload.ledger.entries import RestatedEntry, name_of
from appendload.query import Group
from appendload.rule import names

_DOUBTFUL = """
select batch, rewritten_at, map(list(delivery), list(last_sighting))
from {{ ref("removals") }}
join {{ ref("statuses") }} using (delivery)
where needs_comparing and not is_certain
group by batch, rewritten_at
"""


def record_restated(group: Group) -> list[str]:
    """Returns the deliveries that it has recorded as restated."""
    if group.feed.rule.when_removed != "withdraw" or not any(entry["kind"] == "removed" for entry in group.entries):
        return []
    db, recorded = group.db, []
    identity = names(group.feed.key or group.feed.columns)
    for batch, rewritten_at, gone in db.execute(group.steps.query(_DOUBTFUL)).fetchall():
        old = [delivery for delivery in group.loaded if delivery.delivery in gone]
        new = [
            delivery
            for delivery in group.deliveries
            if delivery.batch == batch and delivery.modified_at >= rewritten_at
        ]
        old_keys, new_keys = (f"select distinct {identity} from ({group.rows_of(part)})" for part in (old, new))
        counts = (
            f"(select count(*) from ({keys}))" for keys in (old_keys, new_keys, f"{old_keys} intersect {new_keys}")
        )
        [(old_count, new_count, shared)] = db.execute(f"select {', '.join(counts)}").fetchall()
        if 2 * shared > min(old_count, new_count):
            for delivery, number in gone.items():
                entry = RestatedEntry(kind="restated", delivery=delivery, number=number)
                group.ledger.append(name_of(delivery, "restated", number), entry)
            recorded += gone
    return recorded
