-- Versions that would replace a file with much less of it, or with something else.
{# hold_shrink is about whole snapshots, and not about the versions of a file. #}
{% set hold_shrink = none %}
{% set hold = dict(hold, shrink=hold.own_shrink) %}
{% from "macros.sql" import is_snapshot with context %}
{% from "holds/falls.sql" import falls with context %}
{% from "holds/hold_macros.sql" import vouched_by with context %}
with corrections as (
    select
        delivery, supplier, series, position, rows, modified_at as first_modified_at, timing,
        sketch, sketch_rows, sketch_of, rows - sketch_rows as erased_rows,
        {{ is_snapshot("file") }} as is_snapshot,
        {{ vouched_by("replacements", "cut") }} as vouched_by
    from {{ ref("replacements") }}
),

fallen as (
{{ falls("corrections", "supplier", by_keys=true, first_is_usual="(is_snapshot or timing = 'modified')") }}
),

-- When a batch is written again, rows move among its parts. What counts is then what the parts have together.
rewritten as (
    select batch, sum(rows) filter (is_first) as rows_before, sum(rows) filter (is_last) as rows
    from (
        select
            batch, rows, version = max(version) over (partition by batch, file_id) as is_last,
            version = min(version) over (partition by batch, file_id) and modified_at < rewritten_from as is_first
        from (
            select *, min(modified_at) filter (version > 1) over (partition by batch) as rewritten_from
            from {{ ref("file_versions") }}
            where usable
        )
    )
    group by batch
    having count(*) filter (is_last) > 1
)

select fallen.*
from fallen
join replacements as own on own.delivery = fallen.delivery
join replacements as base on base.delivery = fallen.hold_against
left join rewritten on rewritten.batch = own.batch
where rewritten.batch is null
    or (rewritten.rows_before - rewritten.rows) * 2 > base.rows - own.rows and own.rows * 5 <= base.rows * 4
