"""A recent batch deleted a large share of the rows in its reach, by leaving them out."""

from collections import Counter

from appendload import times
from appendload.config.column import TIME_KINDS
from appendload.ledger import Delivery
from appendload.monitor.findings.kinds import RECENT, Look, RowFinding, received
from appendload.query import plain_rule
from appendload.query.expired_needs import horizon_in
from appendload.rule import literal, name, names
from appendload.rule.engine import text_list

_USUAL_SHARE, _FEWEST_ROWS = "1 / 3", 20
_SAMPLE_ROWS = 2_000  # In larger batches, a sample of about this many keys stands for them all.

# The first load of each supplier whose rows one of the batches can have deleted.
_FIRST_LOADS = """
{% from "macros.sql" import reaches, same_scope, same_supplier with context %}
with batches_asked as (
    select supplier, min(position) as position
    from {{ ref("complete_batches") }}
    where list_contains({{ batches }}, batch)
    group by supplier
),

last_snapshots as (
    select batches.supplier, max(batches.position) as position
    from complete_batches as batches
    join batches_asked on {{ same_supplier("batches_asked.supplier", "batches.supplier") }}
    where covers_every_row and batches.position < batches_asked.position
    group by batches.supplier
),

loads as (
    select loads.delivery, loads.supplier as _supplier, loads.position as _position
    from {{ ref("loaded_deliveries") }} as loads
    join batches_asked on {{ same_supplier("batches_asked.supplier", "loads.supplier") }}
    left join last_snapshots on {{ same_supplier("last_snapshots.supplier", "loads.supplier") }}
    where loads.position >= coalesce(last_snapshots.position, 0)
){% if by_spans %},

-- The part of each load's range that one of the batches covers.
reached as (
    select
        sent.* exclude (_least, _greatest),
        coverage._position as _covered_by,
        if(coverage._snapshot, sent._least, greatest(sent._least, coverage._least)) as _from,
        if(coverage._snapshot, sent._greatest, least(sent._greatest, coverage._greatest)) as _to
    from (select spans.*, _supplier, _position from {{ ref("spans") }} join loads on loads.delivery = _delivery) as sent
    join {{ ref("coverage") }} on coverage._position > sent._position and {{ same_scope("sent") }}
    where list_contains({{ batches }}, coverage._batch) and (_from <= _to) is not false
)

select _supplier, min(_position)
from reached
where not exists (
    select 1 from coverage
    where coverage._position > reached._position and coverage._position < _covered_by
        and {{ reaches("reached", "_from") }} and {{ reaches("reached", "_to") }}
)
{% else %}

select _supplier, min(_position) from loads
{% endif %}
group by _supplier
"""

# Loads whose range starts before that of the load before them.
_REACHING_BACK = """
select _delivery
from (select _delivery, min(_least) as least from {{ ref("spans") }} group by _delivery)
join {{ ref("loaded_deliveries") }} on delivery = _delivery
qualify least < lag(least) over (partition by supplier order by position)
"""

_SQL = """
{% from "macros.sql" import explain_command, is_alive, same_supplier with context %}
with asked(batch, most_share, fewest_rows) as (values {{ limits }}),

intervals as (
    select _position, _replaced_at, _covered_at, {{ place }} as _place{{ ", _supplier" if suppliers }}
    from {{ ref("winner_intervals") }}
    where {{ is_alive() }}
),

reached as (
    select
        batches.batch, _place,
        count(*) as rows,
        count(*) filter (_replaced_at is distinct from _covered_at) as not_sent_again
    from intervals
    join {{ ref("complete_batches") }} as batches
        on batches.received_at = _covered_at and batches.position > _position
        and {{ same_supplier("batches.supplier", "intervals._supplier") }}
    where (_replaced_at is null or _replaced_at >= _covered_at) and batches.batch in (select batch from asked)
    group by all
),

{% if not keyed %}
-- With no key, no row is the same as an earlier one, so only a fall in their number counts.
sent as (
    select batch, _place, count(*) as rows
    from (select _delivery, {{ place }} as _place from {{ ref("counted_rows") }})
    join {{ ref("loaded_deliveries") }} on delivery = _delivery
    group by all
),

{% endif %}
counted as (
    select
        reached.batch, supplier, first_file, most_share, fewest_rows,
        sum(reached.rows) * {{ one_in }} as in_reach,
        sum({{ "not_sent_again" if keyed else "greatest(reached.rows - coalesce(sent.rows, 0), 0)" }})
            * {{ one_in }} as deleted
    from reached
    join asked on asked.batch = reached.batch
    join complete_batches on complete_batches.batch = reached.batch
    {% if not keyed %}
    left join sent on sent.batch = reached.batch and sent._place is not distinct from reached._place
    {% endif %}
    group by all
)

select
    counted.supplier,
    string_agg(delivery, ' ' order by position) as subject,
    concat(
        first_file, if(count(*) > 1, ' and its other parts', ''), ' deleted {{ "about " if one_in > 1 }}', deleted,
        ' of the ', in_reach, ' rows in its reach, by leaving them out. ',
        {{ advice | literal }}
    ) as message,
    {{ explain_command("arg_min(delivery, position)") }} as command,
    list(delivery) as deliveries
from counted
join {{ ref("loaded_deliveries") }} on loaded_deliveries.batch = counted.batch
where deleted >= fewest_rows and deleted > in_reach * most_share
group by counted.batch, counted.supplier, first_file, deleted, in_reach
order by min(position)
"""


def _limits(look: Look, one: Delivery) -> str:
    """A row of `asked`."""
    limit = look.views.feed.of(one.supplier).expect.max_deletes
    if isinstance(limit, int):
        return f"({literal(one.batch)}, 0::double, {limit + 1})"
    return f"({literal(one.batch)}, {f'{limit[:-1]} / 100' if limit else _USUAL_SHARE}, {_FEWEST_ROWS})"


def _loads_to_read(look: Look, batches: dict[str, Delivery]) -> list[Delivery]:
    views = look.views
    by_spans = views.feed.rule.has_spans and "coverage" in plain_rule(views).bound
    query = plain_rule(views).query(_FIRST_LOADS, batches=text_list(list(batches)), by_spans=by_spans)
    first = dict(views.db.execute(query).fetchall())
    last = {one.supplier: one.position for one in views.loaded if one.batch in batches}
    return [
        one
        for one in views.loaded
        if one.supplier in first and first[one.supplier] <= one.position <= last[one.supplier]
    ]


def _place(look: Look) -> str:
    """SQL for where in a batch's reach a row lies. Without a key, rows are counted at each such place."""
    feed, window = look.views.feed, look.views.feed.rule.window
    if feed.key or not window or feed.columns[window].kind not in TIME_KINDS:
        return "0"
    return f"{name(window)}::date"


def _batches_to_judge(look: Look) -> dict[str, Delivery]:
    """The recent ones, and the windows of a fresh backlog that reach back, since no later one mends those."""
    views, found = look.views, look.recent()
    since, until = times.iso(look.at - RECENT), times.iso(look.at)
    just_copied = {
        entry["delivery"]
        for entry in views.entries
        if entry["kind"] == "delivery" and since <= entry["written_at"] <= until
    }.difference(one.delivery for one in found)
    if views.feed.rule.window and just_copied and "coverage" in plain_rule(views).bound:
        reaching_back = {
            delivery for (delivery,) in views.db.execute(plain_rule(views).query(_REACHING_BACK)).fetchall()
        }
        found += [one for one in views.loaded if one.delivery in reaching_back and one.delivery in just_copied]
    # What an older batch met has expired.
    horizon = horizon_in(views)
    return {one.batch: one for one in found if look.wants(one) and not (horizon and received(one) <= horizon)}


def _query(look: Look) -> str | None:
    views, rule = look.views, look.views.feed.rule
    if not rule.covers or not (batches := _batches_to_judge(look)):
        return None
    loads, sizes = _loads_to_read(look, batches), Counter[str]()
    for one in loads:
        sizes[one.batch] += one.rows or 0
    if len(sizes) < 2:
        return None
    rows, one_in = views.rows_of(loads), max(min(sizes.values()) // _SAMPLE_ROWS, 1)
    if one_in > 1:
        rows = f"select * from ({rows}) where hash({names(views.feed.key or ('_row', '_line'))}) % {one_in} = 0"
    advice = (
        "If a mistyped value stretched its range, set window_span."
        if rule.window
        else "If it is cut short, retract it; hold_shrink holds back such files."
    )
    return (
        plain_rule(views)
        .bind(loaded_rows=rows)
        .materializing("counted_rows")
        .query(
            _SQL,
            limits=", ".join(_limits(look, one) for one in batches.values()),
            one_in=one_in,
            place=_place(look),
            advice=f"{advice} If that is usual, raise expect.max_deletes.",
        )
    )


FINDING = RowFinding("deletes", _query, in_runs=True)
