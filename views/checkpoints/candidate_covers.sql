-- The complete batches that came after some candidate, and so may cover its rows.
-- What a batch covers depends only on its loads and the settings, so a hash of its loads identifies that.
{% if may_be_covered %}
select
    batches.batch,
    batches.position,
    left(sha256(to_json(list(loads.data order by loads.position))::varchar), 12) as loads_hash
from {{ ref("complete_batches") }} as batches
join {{ ref("loaded_deliveries") }} as loads on loads.batch = batches.batch
where batches.position > (select min(position) from {{ ref("candidates") }})
group by batches.batch, batches.position
{% else %}
select null::varchar as batch, null::bigint as position, null::varchar as loads_hash where false
{% endif %}
