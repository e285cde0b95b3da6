-- F_changes(t1, t2): what turns F_as_of(t1), bound as `earlier`, into F_as_of(t2), bound as `later`.
{% from "macros.sql" import same_key with context %}
select
    case when earlier._row is null then 'insert' when later._row is null then 'delete' else 'update' end as _change,
    {% for column in columns + (["_supplier"] if suppliers else []) %}
    case when later._row is null then earlier.{{ column | name }} else later.{{ column | name }} end
        as {{ column | name }}{{ "," if not loop.last }}
    {% endfor %}
from {{ ref("earlier") }}
full join {{ ref("later") }} on {{ same_key("earlier", "later") }}
where earlier._row is null or later._row is null
    {% for column in columns if column not in key %}
    or earlier.{{ column | name }} is distinct from later.{{ column | name }}
    {% endfor %}
