-- Snapshots that have much less than the last one that counted, or other keys. Each is named by its first delivery.
{% from "holds/falls.sql" import falls with context %}
{% from "holds/hold_macros.sql" import vouched_by with context %}
with parts as (
    select
        own.delivery, own.batch, own.position, own.rows + own.rejected_rows as rows, own.is_judged,
        sketch, sketch_rows, sketch_of, own.rows - sketch_rows as erased_rows,
        {{ vouched_by("own", "cut") }} as vouched_by
    from {{ ref("file_statuses") }} as own
    join {{ ref("file_versions") }} on file_versions.delivery = own.delivery
    where status = 'loaded'
    {% if keyed %}
    -- A resend with just the same keys adds nothing to the list.
    qualify row_number() over (partition by own.batch, coalesce(keys_hash, own.delivery) order by own.position) = 1
    {% endif %}
),

-- The sketch of several parts has the least value of each bucket.
sketches as (
    select batch, list(bucket) as sketch
    from (select batch, min(bucket) as bucket from (select batch, unnest(sketch) as bucket from parts) group by batch, bucket // 10000)
    group by batch
),

totals as (
    select
        batch, arg_min(delivery, position) as delivery, sum(rows) as rows, sum(erased_rows) as erased_rows,
        sum(sketch_rows) as sketch_rows,
        case when min(sketch_of) = max(sketch_of) and bool_and(is_judged) then min(sketch_of) end as sketch_of,
        case when not bool_or(is_judged) then arg_min(delivery, position) else min(vouched_by) filter (is_judged) end as vouched_by
    from parts
    group by batch
),

snapshots as (
    select
        totals.*, sketches.sketch, batches.supplier, batches.position, '' as series, first_modified_at
    from {{ ref("batch_totals_so_far") }} as batches
    join totals on totals.batch = batches.batch
    left join sketches on sketches.batch = batches.batch
    join (select batch, min(modified_at) as first_modified_at from file_statuses group by batch) as firsts on firsts.batch = batches.batch
    -- A snapshot that lacks a part has no known size. An empty one counts only where min_rows = 0 says that it may.
    where is_snapshot and has_all_parts{{ " and totals.rows > 0" if not hold_shrink }}
)

select * from (
{{ falls("snapshots", by_keys=true) }}
)
