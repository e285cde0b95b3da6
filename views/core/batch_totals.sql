-- One row per batch that has a loaded delivery: its size, and whether all its parts are there.
{% from "macros.sql" import is_snapshot with context %}
{% set statuses = statuses | default("statuses") %}
with members as (
    select batch, file_id, count(distinct path) as paths, min(file) as file, bool_and({{ is_snapshot("file") }}) as is_snapshot
    from (
        select batch, file, path, file_id from {{ ref(statuses) }}
        union all
        select batch, file, path, file_id from {{ ref("listed_parts") }}
    ) as paths
    group by batch, file_id
),

outcomes as (
    select
        batch, file_id,
        min(position) filter (status = 'loaded') as position,
        max(parts) filter (status = 'loaded') as parts,
        sum(rows) filter (status = 'loaded') as rows,
        sum(rejected_rows) filter (status = 'loaded') as rejected_rows,
        min(file) filter (status = 'loaded' and rejected_rows > 0) as file_with_rejects,
        min(file) filter (status = 'loaded' and spared_keys > 0) as file_with_spared_keys,
        bool_or(status = 'loaded' and hold is not null) as has_held_deletes,
        -- Another part has taken its place, so the batch is whole without it, unless a version of it is still to load.
        bool_or(replaced or was_dropped or coalesce(hold in ('copy', 'resend', 'rewrite'), false))
            and not bool_or(status in ('failed', 'pending'))
            {% if revision %}
            and count(distinct path) = max(known.paths)
            {% endif %}
            as is_replaced
    from {{ statuses }}
    {% if revision %}
    join (select batch, file_id, paths from members) as known using (batch, file_id)
    {% endif %}
    group by batch, file_id
),

totals as (
    select
        members.batch,
        min(outcomes.position) as position,
        sum(outcomes.rows) as rows,
        min(outcomes.file_with_rejects) as file_with_rejects,
        min(outcomes.file_with_spared_keys) as file_with_spared_keys,
        bool_or(outcomes.has_held_deletes) as has_held_deletes,
        bool_and(members.is_snapshot) filter (outcomes.position is not null or is_replaced is not true) as is_snapshot,
        case
            when bool_or(outcomes.position is null and is_replaced is not true)
                then min(members.file) filter (outcomes.position is null and is_replaced is not true) || ' is not loaded'
            when sum(members.paths) < max(outcomes.parts) then 'some of its parts are not loaded'
        end as missing_part
    from members
    left join outcomes on outcomes.batch = members.batch and outcomes.file_id = members.file_id
    group by members.batch
)

select totals.*, missing_part is null as has_all_parts, statuses.supplier, statuses.received_at, statuses.file as first_file
from totals
join {{ statuses }} as statuses on statuses.position = totals.position
