-- F_rejects: why each bad row was refused. A row can have several reasons.
select _delivery, _file, _row, _line, column_name, value, reason{{ ", statuses.supplier as _supplier" if suppliers }}
from {{ ref("rejected_rows") }}
{% if suppliers %}
join {{ ref("statuses") }} on statuses.delivery = rejected_rows._delivery
{% endif %}
