-- F: the current rows.
select {{ columns | names }}, _received_at, _file, _row, _delivery
from winners
