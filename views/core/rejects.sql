-- F_rejects: why each bad row was refused. A row can have several reasons.
select _delivery, _file, _row, _line, column_name, value, reason
from {{ ref("rejected_rows") }}
