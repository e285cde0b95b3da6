-- A checkpoint's winners whose keys no load outside it has. They are winners still.
{% set wanted = "not _covered" if skip_covered else "true" %}
{% if split %}
-- Rows outside the range of those loads need no look-up.
select {{ row | names }} from checkpointed
where {{ wanted }} and ({{ split[0] }} < {{ split[1] }} or {{ split[0] }} > {{ split[2] }} or {{ split[0] }} is null)
union all
{% endif %}
select {{ row | names }} from checkpointed
{% if any_fresh %}
anti join loaded_rows on
    {% for column in key %}
    {{ "and " if not loop.first }}loaded_rows.{{ column | name }} {{ "=" if split and split[0] == column | name else "is not distinct from" }} checkpointed.{{ column | name }}
    {% endfor %}
{% endif %}
where {{ wanted }}{{ " and checkpointed.%s between %s and %s" % split if split }}
