-- A checkpoint's rows: the winners of the loads that it names.
select checkpoint.*, {{ "0::bigint" if in_order else "standing.position" }} as _position
from checkpoint
{% if not in_order %}
join standing on standing.delivery = checkpoint._delivery
{% endif %}
