-- Batches that have the bytes of an earlier one, and would undo what came between. Each is named by its first delivery.
{% from "macros.sql" import is_snapshot with context %}
{% from "holds/hold_macros.sql" import old_content, vouched_by with context %}
with parts as (
    select
        *, {{ vouched_by("file_statuses", "old") }} as vouched_by,
        -- A version that was replaced can come back under another date too.
        case when status = 'loaded' then batch else delivery end as whole
    from {{ ref("file_statuses") }}
    where status in ('loaded', 'superseded') and rows > 0
        {% if by_snapshots and not scope %}
        and batch not in (select batch from file_statuses where delivery in (select delivery from {{ ref("cut_snapshots") }}))
        {% endif %}
),

contents as (
    select
        arg_min(delivery, position) as delivery, supplier, '' as series, min(position) as position, sum(rows) as rows,
        array_to_string(list_sort(list(sha256)), ' ') as content, bool_and({{ is_snapshot("file") }}) as is_snapshot,
        min(vouched_by) as vouched_by
    from parts
    group by supplier, whole
)

select * from (
{{ old_content("contents") }}
)
-- What replaces a version of its own file has been judged against that.
where delivery not in (select delivery from {{ ref("replacements") }})
