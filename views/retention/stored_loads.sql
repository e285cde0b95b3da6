-- Every load that had rows, whether or not it serves its delivery.
{% from "macros.sql" import load_id with context %}
with loads as (
    select distinct delivery, {{ load_id() }} as load_id, contract, data, coalesce(stored_rows, rows) as stored_rows
    from {{ ref("ledger") }}
    where kind = 'load' and rows > 0
)

select
    loads.*, statuses.supplier, statuses.file, statuses.file_id, statuses.position, statuses.received_at, statuses.status,
    loads.load_id = statuses.load_id as serves,
    loads.load_id = statuses.load_id and statuses.status = 'loaded' as counts
from loads
join {{ ref("statuses") }} on statuses.delivery = loads.delivery
