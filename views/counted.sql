-- The rows that count, each with its delivery's position in delivery order.
select loaded_rows.*, standing.position as _position
from loaded_rows
join standing on standing.delivery = loaded_rows._delivery
