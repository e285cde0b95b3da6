-- For each supplier that has sent anything since the past was stored: from when on, and whether all of it came later.
-- `checkpoint_loads` and `checkpoint_covers` are what the manifest of the stored past lists.
{% from "macros.sql" import same_supplier with context %}
with news as (
    select supplier, received_at from {{ ref("new_loads") }}
    union all
    select supplier, received_at from {{ ref("loaded_deliveries") }}
    where position in (select position from {{ ref("candidate_covers") }} where batch not in (select batch from {{ ref("checkpoint_covers") }}))
),

newest_stored as (
    select supplier, max(received_at) as received_at
    from loaded_deliveries
    where data in (select data from {{ ref("checkpoint_loads") }})
    group by supplier
)

select news.supplier, min(news.received_at) as starts_at, coalesce(starts_at > max(newest_stored.received_at), true) as is_later
from news
left join newest_stored on {{ same_supplier("newest_stored.supplier", "news.supplier") }}
group by news.supplier
