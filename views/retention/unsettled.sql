-- The deliveries that `expire` leaves alone, because what they will add to the table is still open.
with waiting as (
    select *
    from {{ ref("statuses") }}
    where status in ('pending', 'failed', 'held') or needs_load or stale
)

select delivery from waiting
union
-- Once a correction is loaded it may replace these versions, or stop replacing them.
select versions.delivery
from statuses as versions
join waiting on waiting.file_id = versions.file_id
where versions.batch = waiting.batch or versions.path <> waiting.path
union
-- A delivery whose raw copy has gone is loaded from a resend of the same bytes.
select resends.delivery
from statuses as resends
join waiting on waiting.file_id = resends.file_id and waiting.sha256 = resends.sha256
where waiting.raw = ''
union
select delivery from statuses where batch in (select batch from {{ ref("batch_totals") }} where not has_all_parts)
