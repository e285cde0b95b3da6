-- Versions that would put a file back as it was before its corrections.
{% from "macros.sql" import is_snapshot with context %}
{% from "holds/hold_macros.sql" import old_content, vouched_by with context %}
with versions as (
    select
        delivery, supplier, series, position, sha256 as content, rows, {{ is_snapshot("file") }} as is_snapshot,
        {{ vouched_by("replacements", "old") }} as vouched_by
    from {{ ref("replacements") }}
    where delivery not in (select delivery from {{ ref("cut_corrections") }})
)

select * from (
{{ old_content("versions") }}
)
