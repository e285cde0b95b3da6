-- One feed's part of the view `deliveries`.
select
    {{ feed | literal }} as feed, delivery, file, received_at, modified_at, status, stale,
    'nothing' as covers,
    rows, rejected_rows, error, warnings, sha256
from statuses
