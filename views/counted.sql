-- The rows that count: those of deliveries whose status is 'loaded', each with its delivery's position.
select loaded_rows.*, statuses.position as _position
from loaded_rows
join statuses on statuses.delivery = loaded_rows._delivery
where statuses.status = 'loaded'
{% if as_of %}
    and statuses.received_at <= {{ as_of }}
{% endif %}
