-- The deliveries that have gone from the supplier, where that may be more than the pruning of old files.
-- `is_certain` marks those that when_removed = "withdraw" stops counting. docs/resends.md gives the reasons.
with last_seen as (
    select *
    from {{ ref("ledger") }}
    where kind in ('removed', 'returned')
    qualify row_number() over (partition by delivery order by number desc) = 1
),

versions as (
    select
        facts.delivery, facts.batch, facts.path, facts.modified_at, facts.sequence, facts.has_load, facts.retracted,
        -- Touching a file, or uploading the same bytes again, does not write its batch again.
        coalesce(facts.sha256 = lag(facts.sha256) over (partition by facts.path order by facts.modified_at, facts.sequence), false) as is_touch,
        coalesce(gone.rolled_back, false) as rolled_back,
        coalesce(not gone.rolled_back and gone.timing = facts.timing, false) as removed,
        gone.removed_at,
        gone.beside_until,
        coalesce(gone.number, 0) as last_sighting,
        -- A part that came back and has gone once more is compared afresh.
        compared.delivery is not null as restated,
        -- A repeat has no load of its own, so look at all the versions that have its bytes.
        max(facts.rows) filter (facts.is_clean and not facts.retracted)
            over (partition by facts.path, facts.sha256) as clean_rows
    from {{ ref("delivery_facts") }} as facts
    left join last_seen as gone on gone.delivery = facts.delivery and gone.kind = 'removed'
    left join ledger as compared
        on compared.kind = 'restated' and compared.delivery = gone.delivery and compared.number = gone.number
),

rollbacks as (
    select gone.delivery, count(earlier.delivery) > 0 as has_version_to_fall_back_on
    from versions as gone
    left join versions as earlier on earlier.path = gone.path and earlier.modified_at <= gone.modified_at
        and earlier.has_load and not earlier.retracted and not earlier.rolled_back
    where gone.rolled_back
    group by gone.delivery
),

parts as (
    -- Each path's last version.
    select
        *,
        min(modified_at) over (partition by batch, path) as first_modified_at,
        max(modified_at) filter (clean_rows is not null) over (partition by batch, path) as last_clean_at
    from versions
    where not rolled_back
    qualify row_number() over (partition by batch, path order by modified_at desc, sequence desc, removed, delivery desc) = 1
),

rewrites as (
    -- A rewrite would begin with the batch's first file that never stood beside the part that has gone.
    select gone.batch, gone.beside_until, min(later.modified_at) as began_at
    from (select distinct batch, beside_until from parts where removed) as gone
    join versions as later on later.batch = gone.batch and later.modified_at > gone.beside_until and not later.rolled_back
    group by gone.batch, gone.beside_until
    having not bool_and(later.is_touch)
),

signs as (
    select
        rewrites.batch, rewrites.beside_until, began_at,
        bool_and(parts.modified_at >= began_at or (parts.removed and parts.beside_until < began_at)) as no_old_part_stayed,
        bool_or(parts.modified_at >= began_at and parts.first_modified_at < began_at and not parts.is_touch) as overwrote_a_part,
        bool_and(parts.modified_at < began_at or coalesce(parts.last_clean_at >= began_at, false))
            and bool_or(parts.modified_at >= began_at and coalesce(parts.clean_rows, 0) > 0) as new_parts_loaded,
        -- Only a versioned bucket tells when a file was deleted.
        min(parts.removed_at) filter (parts.removed and parts.beside_until = rewrites.beside_until) as first_deleted_at,
        max(parts.removed_at) filter (parts.removed and parts.beside_until = rewrites.beside_until) as last_deleted_at
    from rewrites
    join parts on parts.batch = rewrites.batch
    group by rewrites.batch, rewrites.beside_until, began_at
),

still_there as (
    select
        batch,
        min(modified_at) as oldest_at,
        max(modified_at) filter (modified_at > first_modified_at and not is_touch) as last_overwritten_at
    from parts
    where not removed
    group by batch
),

uncopied as (
    select distinct batch from (
        select batch, path from {{ ref("listed_parts") }} except select batch, path from versions
    ) as listed_only
),

dropped as (
    select
        parts.batch, parts.path, began_at,
        coalesce(no_old_part_stayed, false) and parts.batch not in (select batch from uncopied) as left_no_old_part,
        coalesce(new_parts_loaded, false) as new_parts_loaded,
        parts.restated or coalesce(
            case
                when last_deleted_at is null then overwrote_a_part
                when abs(epoch_us(began_at) - epoch_us(last_deleted_at)) > 3600000000 then false
                else overwrote_a_part or began_at > last_deleted_at
            end,
            false
        ) as was_written_again,
        coalesce(
            last_overwritten_at >= parts.modified_at
            or began_at >= coalesce(first_deleted_at, began_at) and (no_old_part_stayed or oldest_at <= parts.modified_at),
            false
        ) as may_be_written_again
    from parts
    left join signs on signs.batch = parts.batch and signs.beside_until = parts.beside_until
    left join still_there on still_there.batch = parts.batch
    where parts.removed
),

weighed as (
    -- A rewrite that never loaded is made good by a later one that has.
    select
        *,
        left_no_old_part and (new_parts_loaded or bool_or(left_no_old_part and new_parts_loaded and was_written_again)
            over (partition by batch order by began_at desc nulls last)) as is_wholly_replaced
    from dropped
)

select
    delivery, 'rolled back' as cause, has_version_to_fall_back_on as is_certain, true as is_suspect,
    false as needs_comparing, null::timestamptz as rewritten_at, null::bigint as last_sighting
from rollbacks
union all
select
    versions.delivery, 'dropped', is_wholly_replaced and was_written_again, was_written_again or may_be_written_again,
    is_wholly_replaced and not was_written_again, began_at, last_sighting
from weighed
join versions on versions.batch = weighed.batch and versions.path = weighed.path and not versions.rolled_back
