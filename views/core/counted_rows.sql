-- The rows that count, each with its delivery's position in delivery order.
select loaded_rows.*, {{ "loaded_deliveries.supplier as _supplier, " if suppliers }}loaded_deliveries.position as _position
from {{ ref("loaded_rows") }}
join {{ ref("loaded_deliveries") }} on loaded_deliveries.delivery = loaded_rows._delivery
