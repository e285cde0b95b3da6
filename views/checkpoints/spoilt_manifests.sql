-- The manifests whose rows cannot be used: one of their loads is no longer a candidate, or has changed places.
-- A lower revision that comes late, for example, moves a higher one behind other parts of its batch.
select distinct manifest
from {{ ref("manifest_loads") }}
left join {{ ref("candidates") }} using (data)
qualify position is null or position < lag(position) over (partition by manifest order by place)
