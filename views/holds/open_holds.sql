-- The held deliveries that no later one has overtaken, with what each was held against.
{% from "macros.sql" import same_supplier with context %}
select
    held.position, held.hold, held.hold_since, held.hold_usual, against.position as against,
    held.status = 'loaded' as holds_only_deletes
from {{ ref("statuses") }} as held
left join statuses as against on against.delivery = held.hold_against
where held.hold is not null and not held.hold_has_ended
    {% if by_snapshots %}
    and not exists (
        select 1
        from {{ ref("complete_batches") }} as later
        join statuses as first_part on first_part.position = later.position
        where covers_every_row and {{ same_supplier("later.supplier", "held.supplier") }} and later.batch <> held.batch
            and case when held.hold = 'ahead' then first_part.modified_at > held.modified_at else later.position > held.position end
    )
    {% endif %}
order by held.position
