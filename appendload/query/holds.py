"""A group's holds, and what its rows would be without one."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass, replace

from appendload.ledger import Delivery
from appendload.ledger.entries import ReleaseEntry
from appendload.ledger.statuses import bind_ledger
from appendload.query.checkpoints import plain_rule
from appendload.query.group import Group, once_per_group
from appendload.query.scans import SCHEMA

_ANY_HELD_DELETES = """
select count(*) from {{ ref("judged_claims") }}
where _hold_since is not null or _least <> _least_sent or _greatest <> _greatest_sent
"""


@dataclass(frozen=True)
class OpenHold:
    """A row of `views/holds/open_holds.sql`."""

    delivery: Delivery
    reason: str
    since: str
    """The id of the delivery that raised the doubt."""
    figure: float | None
    against: Delivery | None
    holds_only_deletes: bool


@once_per_group
def open_holds(group: Group) -> list[OpenHold]:
    """In delivery order."""
    if not any(delivery.hold for delivery in group.deliveries):
        return []
    rows = group.db.execute(group.steps.select("open_holds")).fetchall()
    at = dict(enumerate(group.deliveries, 1))
    return [
        OpenHold(at[position], reason, since, figure, at.get(against), holds_only_deletes)
        for position, reason, since, figure, against, holds_only_deletes in rows
    ]


@once_per_group
def has_held_deletes(group: Group) -> bool:
    """Whether a batch covers less than it would, because part of it is cut short or has stray values."""
    if not group.feed.rule.has_spans or len(group.loaded) < 2:
        return False
    steps = plain_rule(group)
    return "coverage" not in steps.bound or bool(group.db.execute(steps.query(_ANY_HELD_DELETES)).fetchall()[0][0])


def with_held_deletes(group: Group) -> set[str]:
    """The ids of the deliveries whose rows count though a part of them is cut short."""
    if not has_held_deletes(group):
        return set()
    query = plain_rule(group).query('select _delivery from {{ ref("judged_claims") }} where _hold_since is not null')
    return {delivery for (delivery,) in group.db.execute(query).fetchall()}


def if_released(group: Group, deliveries: Iterable[Delivery]) -> Group:
    """The same group as it would be if nothing held these."""
    releases = [
        ReleaseEntry(kind="release", delivery=delivery.delivery, hold=reason, finding="trial", reason="")
        for delivery in deliveries
        for reason in ("ahead", "cut", "old", "resend", "rewrite")
    ]
    unbound = replace(group.steps, bound={}, label=f"{group.steps.label}.{uuid.uuid4().hex}")
    [steps] = bind_ledger(group.db, [unbound], entries := [*group.entries, *releases], SCHEMA)
    return Group(group.db, group.scans, group.ledger, entries, steps)
