-- The deliveries that count.
select delivery, supplier, file, file_id, received_at, position, batch, contract, data, rows
from {{ ref("statuses") }}
where status = 'loaded'
{% if as_of %}
    and received_at <= {{ as_of }}
{% endif %}
