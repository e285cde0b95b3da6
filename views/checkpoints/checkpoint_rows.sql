-- A checkpoint's rows: the winners of the loads that it names.
{% if in_order %}
-- All else is newer, so position 0 will do for them all.
select *, 0::bigint as _position from {{ ref("checkpoint") }}
{% else %}
select checkpoint.*, loaded_deliveries.position as _position
from {{ ref("checkpoint") }}
join {{ ref("loaded_deliveries") }} on loaded_deliveries.delivery = checkpoint._delivery
{% endif %}
