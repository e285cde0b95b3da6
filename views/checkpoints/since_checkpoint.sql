-- One row that says what has happened since the checkpoint.
with new_covers as (
    select position from {{ ref("candidate_covers") }}
    where batch not in (select batch from {{ ref("checkpoint_covers") }})
),

news as (
    select position from {{ ref("new_loads") }} where rows > 0
    union all
    select position from new_covers
)

select
    (select list(position order by position) from new_loads) as new_loads,
    (select list(position order by position) from new_covers) as new_covers,
    (select list(position order by position) from candidate_covers) as all_covers,
    -- No late file has come: all that is new ranks after all that the checkpoint has.
    not exists (
        select 1 from news
        where position <= (
            select max(position) from {{ ref("candidates") }}
            where data in (select data from {{ ref("checkpoint_loads") }})
        )
    ) as in_order
