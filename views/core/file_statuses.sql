-- One row per delivery: its status among the versions of its file, and the load that serves it.
with versions as (
    select
        file_versions.*, hold, hold_since, hold_against, hold_usual, hold_has_ended,
        usable and hold is null as counts
    from {{ ref("file_versions") }}
    left join {{ ref("file_holds") }} on file_holds.delivery = file_versions.delivery
),

judged as (
    select
        *,
        coalesce(version < max(version) filter (counts) over (partition by file_id), false) as has_later_load,
        case
            when retracted then 'retracted'
            when repeat then 'repeat'
            when withdrawn then 'withdrawn'
            when hold = 'copy' then 'repeat'
            when hold is not null then 'held'
            when has_failure and not has_load and version < max(version) filter (counts) over (partition by file_id)
                then 'superseded'
            {% if from_table %}
            -- A later extraction read the whole range of this failed one.
            when has_failure and not has_load and exists (
                select 1 from versions as later
                where later.counts and later.modified_at > versions.modified_at and (
                    coalesce(later.low, later.high) is null
                    or later.stream = versions.stream
                    and (later.low is null or later.low <= versions.low)
                    and (later.high is null or later.high >= versions.high)
                )
            ) then 'superseded'
            {% endif %}
            -- A clean correction replaces the original whole. Any other only upserts.
            when version < max(version) filter (counts and rows > 0 and is_clean) over (partition by file_id, batch)
                then 'superseded'
            {% if revision %}
            -- Without a time in their paths, revisions are never in one batch. Their names say that they replace.
            when timing = 'modified'
                and revision < max(revision) filter (counts and rows > 0 and is_clean) over (partition by file_id)
                then 'superseded'
            -- A revision that is received after a higher one must not undo it.
            when arrival > min(arrival) filter (counts and rows > 0) over (
                partition by file_id order by version rows between 1 following and unbounded following
            ) then 'superseded'
            {% endif %}
            when has_load then 'loaded'
            when has_failure then 'failed'
            else 'pending'
        end as status
    from versions
)

-- Whether a repeat, a retracted or a withdrawn delivery was ever read depends on timing, so its outcome is not shown.
select
    delivery, supplier, file, path, file_id, source_key, modified_at, sha256, raw, status, batch, parts,
    spared_keys, load_id, last_load, last_retraction, replaced, dropped and not retracted as was_dropped,
    arrival as received_at,
    position, is_judged, hold, hold_since, hold_against, hold_usual, hold_has_ended,
    -- Its reprocess failed, and the supplier has sent the file again since. Reprocessing cannot help it.
    usable and reprocess_failed and has_later_load as corrected,
    -- Without its raw copy it cannot be loaded again, so the older load serves for good.
    usable and (reprocess_failed or not is_up_to_date) and not corrected and raw is distinct from '' as stale,
    -- A superseded delivery with no outcome is still loaded, since F_versions shows it.
    status = 'pending' or (status = 'failed' and not known_to_be_empty)
        or (status = 'superseded' and not has_load and not has_failure) as needs_load,
    case when usable then contract end as contract,
    case when usable then data end as data,
    case when usable then stored_rows end as stored_rows,
    case when usable then spans end as spans,
    usable and expired as expired,
    case when usable then rows when has_failure and not (retracted or repeat or withdrawn) then 0 end as rows,
    case when not (retracted or repeat or withdrawn) then rejects_object end as rejects,
    case when not (retracted or repeat or withdrawn) then bad_rows end as rejected_rows,
    -- A failed reprocess shows its error beside the older load that still serves.
    case when not (retracted or repeat or withdrawn or corrected) and (not has_load or reprocess_failed)
        then failure_message end as error,
    case when not (retracted or repeat or withdrawn) then nullif(array_to_string(warning_list, chr(10)), '') end as warnings
from judged
