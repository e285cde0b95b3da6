-- What each delivery's rows are about: their scope values, and the least and greatest value of the window column.
{% set about = (["_delivery"] + scope | list + ([window] if window and window not in scope else [])) | names %}
select
    _delivery,
    {% for column in scope %}
    {{ column | name }},
    {% endfor %}
    {% if count_spans %}
    sum(_stands_for)::bigint as _rows,
    {% endif %}
    min({{ window | name if window else "null::int" }}) as _least,
    max({{ window | name if window else "null::int" }}) as _greatest
from (
    select {{ about }}, 1 as _stands_for from {{ ref("loaded_rows") }}
    {% if has_removed_rows %}
    -- A delivery still covers what it did before rows were erased or expired.
    union all
    select {{ about }}, _row from {{ ref("removed_rows") }}
    {% endif %}
) as sent_rows
group by all
