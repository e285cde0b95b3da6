-- F: the current rows. F_as_of(t) is the same, over the deliveries received by t.
{% from "macros.sql" import refusal with context %}
{{ refusal(columns + ["_received_at", "_file", "_row", "_delivery"] + supplier_column) -}}
select {{ columns | names }}, _received_at, _file, _row, _delivery{{ ", _supplier" if suppliers }}
from {{ ref("current_rows") }}
