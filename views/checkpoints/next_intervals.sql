-- What is stored of `winner_intervals`. In this order, the rows that were current at one time lie close together.
select * exclude (_position), least(_replaced_at, _covered_at) as _ended_at
from {{ ref("winner_intervals") }}
order by _ended_at, _received_at
