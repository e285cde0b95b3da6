-- Takes the place of `counted_rows` in F_as_of(t): the stored rows that were winners at t, and the newer loads' rows.
{% set stored = row | reject("in", ["_supplier", "_position"]) | list %}
select wanted.*, {{ "loaded_deliveries.supplier as _supplier, " if suppliers }}loaded_deliveries.position as _position
from (
    select {{ stored | names }} from {{ ref("stored_intervals") }}
    where _received_at <= {{ as_of }} and (_replaced_at > {{ as_of }} or _replaced_at is null)
    union all
    select {{ stored | names }} from {{ ref("loaded_rows") }}
) as wanted
join {{ ref("loaded_deliveries") }} on loaded_deliveries.delivery = wanted._delivery
