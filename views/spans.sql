-- What each delivery's rows speak of: their scope values, and the least and greatest value of the window column.
select
    _delivery,
    {% for column in scope %}
    {{ column | name }},
    {% endfor %}
    min({{ window | name if window else "null::int" }}) as _least,
    max({{ window | name if window else "null::int" }}) as _greatest
from loaded_rows
group by all
