-- Each claim, without what stray values would add to its range. It has `_hold_since` if it is cut short, and its deletes are held.
{% from "macros.sql" import window_place with context %}
{% from "holds/falls.sql" import falls with context %}
{% set by = supplier_column + scope | list %}
{% set in_order = ("partition by " ~ (by + ["_snapshot"]) | names) ~ " order by _position" %}
{% set before = in_order ~ " rows between 40 preceding and 1 preceding" %}
{% set unit = 24 if window and type_of[window] | lower == "date" else 1 %}
{% set width = "(" ~ window_place("_body_greatest") ~ " - " ~ window_place("_body_least") ~ " + " ~ unit ~ ")" %}
{% set trims = window_is_measured and not window_span and hold.strays != "off" %}
with trimmed as (
    select
        _batch, _position, _received_at, {{ (by + ["_snapshot", "_rows", "_delivery", "_is_judged"]) | names }},
        _least as _least_sent, _greatest as _greatest_sent,
        concat_ws(chr(31), _snapshot::varchar{% for column in by %}, coalesce({{ column | name }}::varchar, chr(0)){% endfor %}) as _series,
        {% if trims %}
        _is_judged and not _snapshot and _body_least <= _body_greatest
            and {{ window_place("_greatest") }} - {{ window_place("_least") }} > max({{ window_place("_body_greatest") }} - {{ window_place("_body_least") }})
                over ({{ before }}) as _is_wider,
        -- Far wider and thinner than usual, it is two ranges with nothing between: today, and an old day corrected.
        _is_judged and not _snapshot and _rows >= {{ hold.min_rows }} and {{ width }} > 2.5 * avg({{ width }}) over ({{ before }})
            and _rows / {{ width }} < 0.5 * avg(_rows / {{ width }}) over ({{ before }}) as _has_gaps,
        -- A series that is sent whole each time may well start thin.
        case when _has_gaps and _body_least <= _body_greatest then _body_greatest when _is_wider and (_least <> max(_least) over ({{ in_order }}) or _least <> min(_least) over ({{ in_order }}))
            then _body_least else _least end as _from,
        case when _is_wider then _body_greatest else _greatest end as _to
        {% else %}
        _least as _from, _greatest as _to
        {% endif %}
    from {{ ref("claims") }}
),

{% if may_fall and (scope or window_is_measured) %}
sizes as (
    select
        _delivery as delivery, {{ "_supplier" if suppliers else "null::varchar" }} as supplier, _series as series, _position as position,
        _rows as rows, _received_at as first_modified_at, _snapshot as is_snapshot,
        {% if window_is_measured %}
        case when _snapshot then 0 else {{ window_place("_from") }} end as starts,
        case when _snapshot then 1 else {{ window_place("_to") }} + {{ unit }} end as ends,
        {% endif %}
        case when not _is_judged then _delivery else accepted.finding end as vouched_by
    from trimmed
    left join (
        select batch, min(finding) as finding
        from {{ ref("releases") }}
        join {{ ref("statuses") }} on statuses.delivery = releases.delivery
        where releases.hold = 'cut'
        group by batch
    ) as accepted on accepted.batch = trimmed._batch
    -- Without a scope, a snapshot has been judged already.
    where {{ "(_snapshot or " ~ (window_is_measured | lower) ~ ")" if scope else "not _snapshot" }}
),

{% if hold_shrink and window_is_measured %}
-- hold_shrink is about snapshots. Windows are judged as they would be without it.
snapshot_sizes as (select * from sizes where is_snapshot),
window_sizes as (select * from sizes where not is_snapshot),

fallen as (
select * from ({{ falls("snapshot_sizes") }})
union all
{% with hold_shrink = none, hold = dict(hold, shrink=hold.own_shrink) %}
{% from "holds/falls.sql" import falls as falls_of_windows with context %}
select * from ({{ falls_of_windows("window_sizes", by_range=true) }})
{% endwith %}
)
{% else %}
fallen as (
{{ falls("sizes", by_range=window_is_measured) }}
)
{% endif %}
{% else %}
fallen as (
    select null::varchar as delivery, null::varchar as series, null::varchar as hold_since, null::varchar as hold_against where false
)
{% endif %}

select
    _batch, _position, _received_at, {{ (by + ["_snapshot", "_rows", "_delivery", "_least_sent", "_greatest_sent"]) | names }},
    _from as _least, _to as _greatest, _hold_since, _hold_against
from trimmed
left join (
    select delivery as _fallen_delivery, series as _fallen_series, hold_since as _hold_since, hold_against as _hold_against from fallen
) as fell on _fallen_delivery = _delivery and _fallen_series = _series
