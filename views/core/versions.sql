-- F_versions: every row of every loaded or superseded delivery.
{% from "macros.sql" import refusal with context %}
{{ refusal(columns + ["_received_at", "_file", "_row", "_delivery", "_superseded"] + ["_supplier"] * suppliers, {"_superseded": "boolean"}) -}}
select
    {{ columns | names("loaded_rows") }},
    _received_at, _file, _row, _delivery,
    statuses.status = 'superseded' as _superseded{{ ", statuses.supplier as _supplier" if suppliers }}
from {{ ref("loaded_rows") }}
join {{ ref("statuses") }} on statuses.delivery = loaded_rows._delivery
where statuses.status in ('loaded', 'superseded')
