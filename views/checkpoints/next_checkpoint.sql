-- What a checkpoint stores: every winner, since a covered one or a tombstone can still outrank a late file's row.
{% if may_be_covered %}
select winners.* exclude (_position), current_rows._row is null as _covered
from {{ ref("winners") }}
left join {{ ref("current_rows") }} on current_rows._delivery = winners._delivery and current_rows._row = winners._row
{% else %}
select * exclude (_position), false as _covered from {{ ref("winners") }}
{% endif %}
