-- A checkpoint's winners whose keys a load outside it has too. They are ranked again.
select {{ row | names }} from checkpointed
semi join loaded_rows on
    {% for column in key %}
    {{ "and " if not loop.first }}loaded_rows.{{ column | name }} is not distinct from checkpointed.{{ column | name }}
    {% endfor %}
{{ "where checkpointed.%s between %s and %s" % split if split }}
