-- A checkpoint's winners whose keys a new load has too.
{% from "macros.sql" import same_key with context %}
select {{ row | names }} from {{ ref("checkpoint_rows") }}
semi join {{ ref("new_rows" if suppliers else "loaded_rows") }} as loaded_rows on {{ same_key("loaded_rows", "checkpoint_rows") }}
{% if new_range %}
where checkpoint_rows.{{ new_range.column | name }} between {{ new_range.least }} and {{ new_range.greatest }}
{% endif %}
