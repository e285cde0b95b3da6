"""A snapshot has far fewer rows than the one before it, of the same supplier and scope values."""

from appendload.monitor.findings.kinds import Look, RowFinding
from appendload.query import plain_rule
from appendload.rule import union_of
from appendload.rule.engine import text_list

_SQL = """
{% from "macros.sql" import explain_command, has_shrunk, retract_command, scope_values, shrinkage with context %}
{% set by = (["_supplier"] if suppliers else []) + scope | list %}
with sizes as (
    select *
    from {{ ref("snapshot_sizes") }} as sizes
    join (
        select position as _position, supplier as _sender, file as _file, delivery as _delivery
        from {{ ref("loaded_deliveries") }}
        where received_at <= {{ at | literal }}::timestamptz and list_contains({{ senders }}, coalesce(supplier, ''))
    ) using (_position)
    qualify _position = max(_position) over ({{ "partition by " ~ by | names if by }})
        {% if not held %}
        or list_contains({{ recent }}, _delivery)
        {% endif %}
)

select
    _sender as supplier,
    concat(_delivery, {{ scope_values("sizes") }}) as subject,
    {% if held %}
    concat(
        'the batch of ', _file, ' deletes nothing', {{ scope_values("sizes") }},
        ', as ', {{ shrinkage("hold_shrink", share) }}, '.'
    ) as message,
    {{ explain_command("_delivery") }} as command,
    {% else %}
    concat(
        _file, {{ scope_values("sizes") }}, {{ shrinkage("max_shrink", share, " has ") }},
        '. If it is wrong, retract it.'
    ) as message,
    {{ retract_command("_delivery", "It is cut short") }} as command,
    {% endif %}
    [_delivery] as deliveries
from sizes
where {{ has_shrunk(share) }} and _batch in (select batch from {{ ref("complete_batches") }})
    {% if hold_shrink and not held %}
    and not {{ has_shrunk(hold_shrink) }}
    {% endif %}
order by _position, 2
"""


def _select(look: Look, share: str, suppliers: list[str | None], held: bool) -> str:
    steps = plain_rule(look.views)
    if look.views.feed.rule.scope and not steps.values["count_spans"]:
        steps = steps.unbind("spans").given(count_spans=True)
    return steps.query(
        _SQL,
        share=share,
        held=held,
        at=look.at.isoformat(),
        senders=text_list([supplier or "" for supplier in suppliers]),
        recent=text_list([one.delivery for one in look.recent()]),
    )


def _shrunk(look: Look) -> str | None:
    by_share: dict[str, list[str | None]] = {}
    for supplier in look.views.by_supplier if look.views.feed.rule.has_snapshots else ():
        if share := look.views.feed.of(supplier).expect.max_shrink:
            by_share.setdefault(share, []).append(supplier)
    return union_of([_select(look, share, names, False) for share, names in by_share.items()]) if by_share else None


def _held(look: Look) -> str | None:
    """Without a scope, the whole batch is held back, and `incomplete.py` finds it."""
    rule = look.views.feed.rule
    return (
        _select(look, rule.hold_shrink, list(look.views.by_supplier), True) if rule.hold_shrink and rule.scope else None
    )


FINDING = RowFinding("shrink", _shrunk)
HELD = RowFinding("incomplete", _held, in_runs=True)
