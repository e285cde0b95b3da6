-- The part of `kept` that has to be looked up.
select {{ row | names }} from checkpointed
{% if any_fresh %}
anti join loaded_rows on
    {% for column in key %}
    {{ "and " if not loop.first }}loaded_rows.{{ column | name }} {{ "=" if split and split[0] == column | name else "is not distinct from" }} checkpointed.{{ column | name }}
    {% endfor %}
{% endif %}
where {{ "not _covered" if skip_covered else "true" }}{{ " and checkpointed.%s between %s and %s" % split if split }}
