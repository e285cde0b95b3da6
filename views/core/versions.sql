-- F_versions: every row of every delivery that is loaded, superseded or held.
{% from "macros.sql" import refusal with context %}
{{ refusal(columns + ["_received_at", "_file", "_row", "_delivery", "_superseded"] + supplier_column + ["_held"], {"_superseded": "boolean", "_held": "boolean"}) -}}
select
    {{ columns | names("loaded_rows") }},
    _received_at, _file, _row, _delivery,
    statuses.status = 'superseded' as _superseded{{ ", statuses.supplier as _supplier" if suppliers }},
    statuses.status = 'held' as _held
from {{ ref("loaded_rows") }}
join {{ ref("statuses") }} on statuses.delivery = loaded_rows._delivery
where statuses.status in ('loaded', 'superseded', 'held')
