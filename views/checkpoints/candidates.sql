-- The loads that can have a current row. A checkpoint stores the winners of these.
select *
from {{ ref("loaded_deliveries") }}
where true
{% if by_snapshots %}
    and position >= (select coalesce(max(position), 0) from {{ ref("complete_batches") }} where covers_every_row)
{% endif %}
{% if not keyed %}
    and position in (select position from {{ ref("newest_versions") }})
{% endif %}
