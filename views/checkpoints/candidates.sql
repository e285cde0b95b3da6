-- The loads that can have a current row. A checkpoint stores the winners of these.
{% from "macros.sql" import same_supplier with context %}
select loads.*
from {{ ref("loaded_deliveries") }} as loads
{% if by_snapshots %}
left join (
    select supplier, max(position) as position from {{ ref("complete_batches") }} where covers_every_row group by supplier
) as last_snapshot on {{ same_supplier("last_snapshot.supplier", "loads.supplier") }}
where loads.position >= coalesce(last_snapshot.position, 0)
{% else %}
where true
{% endif %}
{% if not keyed %}
    and loads.position in (select position from {{ ref("newest_versions") }})
{% endif %}
