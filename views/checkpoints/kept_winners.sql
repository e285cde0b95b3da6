-- A checkpoint's winners whose keys no new load has. They are winners still.
{% if new_range %}
{% set value = new_range.column | name %}
-- Rows beyond the range of the new loads need no look-up.
select {{ row | names }} from {{ ref("checkpoint_rows") }}
where {{ "not _covered and " if skip_covered }}({{ value }} < {{ new_range.least }} or {{ value }} > {{ new_range.greatest }} or {{ value }} is null)
union all
{% endif %}
select * from {{ ref("not_restated") }}
