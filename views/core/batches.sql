-- One row per batch: whether it is a full snapshot, and why it may delete nothing.
{% from "macros.sql" import is_snapshot with context %}
with members as (
    select batch, file from {{ ref("statuses") }}
    union
    -- Parts that were listed but may not have been copied yet.
    select epoch_us(received_at)::varchar, unnest(paths) from {{ ref("ledger") }}
    where kind = 'batch' and timing = {{ timing | literal }}
),

loaded as (
    select
        batch, file, min(position) as position, max(parts) as parts,
        sum(rows) as rows, sum(rejected_rows) as rejected_rows
    from statuses
    where status = 'loaded'
    group by batch, file
),

totals as (
    select
        members.batch,
        min(loaded.position) as position,
        sum(loaded.rows) as rows,
        bool_and({{ is_snapshot("members.file") }}) as is_snapshot,
        case
            when count(loaded.file) < count(*)
                then min(members.file) filter (loaded.file is null) || ' is not loaded'
            when count(loaded.file) < max(loaded.parts) then 'some of its parts are not loaded'
            {% if not cover_despite_rejects %}
            when sum(loaded.rejected_rows) > 0
                then min(loaded.file) filter (loaded.rejected_rows > 0) || ' has rejected rows'
            {% endif %}
            {% if min_rows != 0 %}
            when sum(loaded.rows) = 0 then 'it has no rows'
            {% endif %}
        end as held_back
    from members
    left join loaded on loaded.batch = members.batch and loaded.file = members.file
    group by members.batch
)

select
    totals.*,
    statuses.received_at,
    statuses.file as first_file,
    {{ "true" if window else "totals.is_snapshot" }} as would_cover
from totals
join statuses on statuses.position = totals.position
