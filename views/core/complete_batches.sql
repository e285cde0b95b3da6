-- The batches that may delete rows by leaving them out.
select *, {{ "false" if scope else "is_snapshot" }} as covers_every_row
from {{ ref("batches") }}
where would_cover and why_incomplete is null
