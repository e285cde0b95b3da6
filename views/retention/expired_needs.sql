-- Where expired rows may be needed again, because the reason for which they could go is no longer true.
{% from "macros.sql" import same_supplier with context %}
with thinned as (
    select
        loads.*, was_serving, kept_for,
        {% for spellings in needs_kept %}
        {{ "and " if not loop.first }}({% for spelling in spellings %}{{ " or " if not loop.first }}list_contains(kept_for, {{ spelling | literal }}){% endfor %})
        {% endfor %}
        as fits_the_rule
    from {{ ref("relied_on") }} as loads
    join {{ ref("thinnings") }} on thinnings.load_id = loads.load_id
),

{% if not keyed %}
newest as (
    select file_id, max(position) as position
    from {{ ref("statuses") }} cross join {{ ref("horizon") }}
    where status = 'loaded' and received_at <= horizon
    group by file_id
),

{% endif %}
own as (
    select
        thinned.*,
        case
            when counts and not was_serving then 'older load'
            when kept_for is null then 'emptied'
            when not fits_the_rule then 'other rule'
            {% if not keyed %}
            when thinned.position >= coalesce(newest.position, 0) then 'emptied'
            {% endif %}
        end as cause
    from thinned
    {% if not keyed %}
    left join newest on newest.file_id = thinned.file_id
    {% endif %}
),

pairs as (
    select
        loads.delivery, loads.file, loads.supplier, loads.position, outranking_loads.outranking_load,
        case
            when winner.load_id is null or not ({{ same_supplier("winner.supplier", "loads.supplier") }})
                or (came_later and winner.position < loads.position) or (winner.counts and winner.received_at > horizon)
                then 'moved'
            -- For these two, only the outranking load's rows can tell whether others have taken their place.
            when winner.stored_rows > 0 and winner.status <> 'loaded' then 'outranking load gone'
            when winner.stored_rows > 0 and not winner.counts then 'outranking load reloaded'
        end as cause
    from relied_on as loads
    join {{ ref("outranking_loads") }} on outranking_loads.load_id = loads.load_id
    cross join {{ ref("horizon") }}
    left join {{ ref("stored_loads") }} as winner on winner.load_id = outranking_loads.outranking_load
)

select delivery, file, supplier, position, null::varchar as outranking_load, cause from own where cause is not null
union all
select delivery, file, supplier, position, outranking_load, cause from pairs where cause is not null
