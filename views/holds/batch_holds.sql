-- The loaded deliveries that are held because of what their whole batch is.
with held as (
    select
        null::varchar as delivery, null::varchar as hold, null::varchar as hold_since, null::varchar as hold_against,
        null::double as hold_usual, null::boolean as hold_has_ended, null::boolean as holds_only_deletes
    where false
    {% if may_fall and by_snapshots and not scope %}
    union all
    select delivery, 'cut', hold_since, hold_against, hold_usual, hold_has_ended, {{ "not has_other_keys" if hold_shrink else "false" }}
    from {{ ref("cut_snapshots") }}
    {% endif %}
    {% if may_fall and may_have_same_bytes and hold.old_files != "off" and (keyed or may_be_covered) %}
    union all
    select delivery, 'old', delivery, first_delivery, undone, false, false from {{ ref("old_batches") }}
    {% endif %}
)

select parts.delivery, held.hold, held.hold_since, held.hold_against, held.hold_usual, held.hold_has_ended, holds_only_deletes
from held
join {{ ref("file_statuses") }} as first_part on first_part.delivery = held.delivery
join file_statuses as parts on parts.batch = first_part.batch and parts.status = 'loaded'
