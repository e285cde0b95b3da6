-- Takes the place of `winner_intervals`. `newer_intervals` has those of the reopened winners and of the newer rows.
{% set kept = (row | reject("eq", "_position") | list) + ["_replaced_at", "_covered_at"] %}
with either as (
    select {{ kept | names }} from {{ ref("stored_intervals") }} where _replaced_at is not null
    union all
    select {{ kept | names }} from stored_intervals anti join {{ ref("reopened_winners") }} using (_delivery, _row)
    where _replaced_at is null
    union all
    select {{ kept | names }} from {{ ref("newer_intervals") }}
)

select either.*, loaded_deliveries.position as _position
from either
join {{ ref("loaded_deliveries") }} on loaded_deliveries.delivery = either._delivery
