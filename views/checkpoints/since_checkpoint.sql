-- One row that says what has happened since the checkpoint.
{% from "macros.sql" import same_supplier with context %}
with new_covers as (
    select supplier, position from {{ ref("candidate_covers") }}
    where batch not in (select batch from {{ ref("checkpoint_covers") }})
),

news as (
    select supplier, position from {{ ref("new_loads") }} where rows > 0
    union all
    select supplier, position from new_covers
),

newest_stored as (
    select supplier, max(position) as position
    from {{ ref("candidates") }}
    where data in (select data from {{ ref("checkpoint_loads") }})
    group by supplier
)

select
    (select list(position order by position) from new_loads) as new_loads,
    (select list(position order by position) from new_covers) as new_covers,
    (select list(position order by position) from candidate_covers) as all_covers,
    -- No late file has come: all that is new ranks after all that the checkpoint has from its supplier.
    not exists (
        select 1 from news
        join newest_stored on {{ same_supplier("newest_stored.supplier", "news.supplier") }}
        where news.position <= newest_stored.position
    ) as in_order
