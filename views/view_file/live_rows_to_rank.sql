-- For a view file, it takes the place of `counted_rows`. With no checkpoint, `new_rows` has every candidate's rows.
{% from "macros.sql" import live_checkpoint_rows with context %}
{{ live_checkpoint_rows("not has_every_load") }}
union all
select {{ row | names }} from {{ ref("new_rows") }}
