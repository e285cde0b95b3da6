-- F_restatements: what each delivery since the horizon did to the current rows.
{% from "macros.sql" import is_alive, refusal, same_supplier with context %}
with intervals as (
    select
        *,
        least(_replaced_at, _covered_at) as _to,
        {{ is_alive() }} as _alive
    from {{ ref("winner_intervals") }}
),

compared as (
    select
        _delivery, _alive, _to,{{ " _supplier," if suppliers }}
        {{ "date_diff('day', " ~ window | name ~ "::date, _received_at::date)" if window_is_time else "null::bigint" }} as _age,
        lag(_alive) over timeline and lag(_to) over timeline is not distinct from _received_at as _was_there,
        {% for column in columns if column not in key %}
        lag({{ column | name }}) over timeline is distinct from {{ column | name }} or
        {% endfor %}
        false as _differs,
        lead(_received_at) over timeline is distinct from _to as _left_out
    from intervals
    window timeline as (partition by {{ key | names }} order by _received_at)
),

effects as (
    select
        unnest([_delivery] || case when _alive and _left_out then [last_part.delivery] else [] end) as delivery,
        unnest([
            case
                when _was_there is not true then case when _alive then 'new' end
                when not _alive then 'deleted'
                when _differs then 'changed'
            end
        ] || case when _alive and _left_out then ['left out'] else [] end) as effect,
        _age
    from compared
    -- A row that a batch leaves out is counted under the batch's last part.
    left join (
        select supplier, received_at, arg_max(delivery, position) as delivery
        from {{ ref("loaded_deliveries") }}
        group by supplier, received_at
    ) as last_part on last_part.received_at = compared._to and {{ same_supplier("last_part.supplier", "compared._supplier") }}
)

{% set figures = ["new", "changed", "unchanged", "deleted", "median_age_days", "max_age_days"] %}
{% set types = dict(dict.fromkeys(figures, "bigint"), delivery="varchar", file="varchar", received_at="timestamptz") %}
{{ refusal(["delivery", "file", "received_at"] + figures + supplier_column, types) -}}
select
    statuses.delivery, file, received_at,
    count(*) filter (effect = 'new') as new,
    count(*) filter (effect = 'changed') as changed,
    stored_rows - count(*) filter (effect in ('new', 'changed', 'deleted')) as unchanged,
    count(*) filter (effect in ('deleted', 'left out')) as deleted,
    quantile_disc(_age, 0.5) filter (effect = 'changed') as median_age_days,
    max(_age) filter (effect = 'changed') as max_age_days{{ ", supplier as _supplier" if suppliers }}
from {{ ref("statuses") }}
left join effects on effects.delivery = statuses.delivery
where status = 'loaded'
{% if may_have_expired %}
    and (received_at <= (select horizon from {{ ref("expiry") }})) is not true
{% endif %}
group by statuses.delivery, supplier, file, received_at, stored_rows
