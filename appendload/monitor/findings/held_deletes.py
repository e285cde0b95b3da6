"""A batch counts, but not all its deletes do, and rows that it would have deleted are still current."""

from functools import partial

from appendload.ledger.acceptances import id_sql
from appendload.monitor.findings.held import name_of
from appendload.monitor.findings.kinds import CheckContext, RowFinding
from appendload.monitor.harm import Harm
from appendload.query import plain_rule, shortcut
from appendload.query.holds import has_held_deletes
from appendload.rule import literal
from appendload.rule.engine import text_list

_KEPT_ROWS = """
{% from "macros.sql" import covers, retract_command, scope_values with context %}
with kept as (
    select coverage.*, count(*) as _kept
    from (
        select current_rows.*, position as _position
        from ({{ current }}) as current_rows
        join {{ ref("loaded_deliveries") }} on delivery = _delivery
    ) as rows
    join (
        select
            * replace (_least_sent as _least, _greatest_sent as _greatest),
            _greatest{{ window_span or "" }} as _after
        from {{ ref("judged_claims") }}
        where {{ which }}
    ) as coverage on {{ covers("rows") }}
    group by all
),

described as (
    select kept.*, own.supplier, own.file, {{ scope_values("kept") }} as place
    from kept
    join loaded_deliveries as own on own.delivery = kept._delivery
    where list_contains({{ senders }}, coalesce(own.supplier, ''))
)
"""

_CUT = """
select
    supplier,
    array_to_string(list_sort(list(distinct _hold_since)), ' ') as subject,
    concat(
        last(concat(
            file, ' is cut short', place, ': it has ', _rows, if(_rows = 1, ' row', ' rows'),
            ', and ', its_file, ' had ', before.rows
        ) order by _position, place),
        '. Its rows count, and its deletes are held',
        if(count(*) > 1, concat(', as in ', count(*) - 1, if(count(*) = 2, ' more place', ' more places')), ''),
        '. They would take out ', sum(_kept), if(sum(_kept) = 1, ' row. ', ' rows. '),
        {{ ("If it is true, run `appendload accept " ~ feed ~ " ") | literal }}, {{ finding_id }},
        ' --reason ''It is true''`. If it is wrong, run `',
        {{ retract_command("arg_max(_delivery, _position)", "It is wrong") }},
        '`. If that is this supplier''s habit, set hold.shrink to a share such as "90%", or to "off".'
    ) as message,
    {{ retract_command("arg_max(_delivery, _position)", "It is wrong") }} as command,
    list(distinct _delivery) as deliveries
from described
join (
    select _delivery as its_delivery, file as its_file, _rows as rows, {{ scope_values("judged_claims") }} as its_place
    from judged_claims join loaded_deliveries on delivery = _delivery
) as before on its_delivery = _hold_against and its_place = place
group by supplier
"""

# Nobody deletes many rows by sending one, so that needs no question. A few may be meant to go.
_STRAYS = """
select
    supplier,
    _delivery as subject,
    concat(
        file, {{ (" has a few rows whose " ~ window ~ " lies apart from its others.") | literal }},
        ' They count, and do not widen what it covers. So ',
        'it keeps ', sum(_kept), if(sum(_kept) = 1, ' row', ' rows'), ' that it leaves out between ',
        min(_least), ' and ', max(_greatest), '. ',
        {{ ("If that is right, run `appendload accept " ~ feed ~ " ") | literal }}, {{ finding_id }},
        ' --reason ''They stay''`. If this supplier often sends such rows, set window_span. ',
        'If its files cover their whole range, set hold.strays = "off".'
    ) as message,
    concat({{ ("appendload explain " ~ feed ~ " --file ") | literal }}, _delivery) as command,
    [_delivery] as deliveries
from described
group by supplier, _delivery, file
having sum(_kept) < {{ hold.min_rows }}
"""


def _query(name: str, context: CheckContext) -> str | None:
    group = context.group
    senders = [who or "" for who in group.by_supplier if name in ("strays", name_of(group, "cut", who))]
    if not senders or not has_held_deletes(group):
        return None
    is_trimmed = "_hold_since is null and (_least <> _least_sent or _greatest <> _greatest_sent)"
    return plain_rule(group).query(
        _KEPT_ROWS + (_STRAYS if name == "strays" else _CUT),
        which=is_trimmed if name == "strays" else "_hold_since is not null",
        current=shortcut(group).select("current"),
        senders=text_list(senders),
        finding_id=id_sql(literal(group.name), literal(name), "supplier", "subject"),
    )


_CUT_SHORT = "a part of a file is cut short, and its deletes are held"
_MEANINGS = {
    "deletes": _CUT_SHORT,
    "shrink": _CUT_SHORT,
    "strays": "a few rows lie apart from a file's others, and do not widen what it covers",
}
FINDINGS = [
    RowFinding(name, partial(_query, name), Harm.WRONG, meaning, is_hold=True) for name, meaning in _MEANINGS.items()
]
