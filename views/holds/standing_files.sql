-- The deliveries that would count side by side: each file's last whole version, and any that follow it.
select *
from {{ ref("file_versions") }}
where usable and rows > 0 and delivery not in (select delivery from {{ ref("version_holds") }})
qualify version >= coalesce(max(version) filter (is_clean) over (partition by file_id{{ ", batch" if keyed }}), 0)
