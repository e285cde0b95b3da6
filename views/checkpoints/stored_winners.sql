-- Takes the place of `winners` in F_as_of(t), when the stored intervals have every load. Covered rows are left out too.
select {{ row | reject("eq", "_position") | names }}
from {{ ref("stored_intervals") }}
where _received_at <= {{ as_of }} and (_ended_at > {{ as_of }} or _ended_at is null)
