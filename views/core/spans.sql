-- What each delivery's rows are about: their scope values, and the least and greatest value of the window column.
select
    _delivery,
    {% for column in scope %}
    {{ column | name }},
    {% endfor %}
    {% if count_spans %}
    count(*) as _rows,
    {% endif %}
    min({{ window | name if window else "null::int" }}) as _least,
    max({{ window | name if window else "null::int" }}) as _greatest
from {{ ref("loaded_rows") }}
group by all
