-- The stored rows that were still winners, and that a newer load may replace or a newer batch may cover.
{% from "macros.sql" import covers, same_key with context %}
with last_winners as (
    select stored_intervals.*, loaded_deliveries.position as _position
    from {{ ref("stored_intervals") }}
    join {{ ref("loaded_deliveries") }} on loaded_deliveries.delivery = stored_intervals._delivery
    where _replaced_at is null
)

select {{ row | names }}
from last_winners
where exists (select 1 from {{ ref("new_rows") }} where {{ same_key("new_rows", "last_winners") }})
{% if new_covers %}
    or exists (select 1 from {{ ref("coverage") }} where coverage._position in ({{ new_covers | join(", ") }}) and {{ covers("last_winners") }})
{% endif %}
