-- A checkpoint's winners whose keys no load outside it has. They are winners still.
{% if split %}
-- Rows beyond the range of those loads need no look-up.
select {{ row | names }} from checkpointed
where {{ "not _covered and " if skip_covered }}({{ split[0] }} < {{ split[1] }} or {{ split[0] }} > {{ split[2] }} or {{ split[0] }} is null)
union all
{% endif %}
select * from not_restated
