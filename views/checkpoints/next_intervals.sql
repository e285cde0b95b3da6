-- What is stored of `winner_intervals`.
select * exclude (_position), least(_replaced_at, _covered_at) as _ended_at
from {{ ref("winner_intervals") }}
