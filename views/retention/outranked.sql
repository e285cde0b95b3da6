-- For each load, how many of its rows each load's winners outrank. In a feed without a key there is no such load.
{% from "macros.sql" import same_key with context %}
select counted_rows._delivery as delivery, {{ "winners._delivery" if keyed else "null::varchar" }} as outranked_by, count(*) as rows
from {{ ref("counted_rows") }}
{% if keyed %}
join {{ ref("winners") }} on {{ same_key("counted_rows", "winners") }}
where (counted_rows._delivery, counted_rows._row) <> (winners._delivery, winners._row)
{% else %}
where _position not in (select position from {{ ref("newest_versions") }})
{% endif %}
group by all
