-- One row per delivery: its status, the load that serves it, and its position in delivery order.
{% from "macros.sql" import is_snapshot with context %}
with copies as (
    select * from {{ ref("ledger") }} where kind = 'delivery'
),

outcomes as (
    select
        outcome.*,
        copies.file as path,
        max(outcome.number) over (partition by outcome.delivery) as last_load,
        {% if by_snapshots and min_rows is none %}
        -- A snapshot with no rows counts as failed. That is decided here, because a load does not know the mode.
        outcome.kind = 'failure' or (outcome.rows = 0 and {{ is_snapshot("copies.file") }}) as failed
        {% else %}
        outcome.kind = 'failure' as failed
        {% endif %}
    from {{ ref("ledger") }} as outcome
    join copies on copies.delivery = outcome.delivery
    where outcome.kind in ('load', 'failure')
),

loads as (
    -- The load under the current contract serves, else the latest successful one.
    select *
    from outcomes
    where not failed
    qualify row_number() over (
        partition by delivery order by contract = {{ contract | literal }} desc, number desc
    ) = 1
),

failures as (
    select
        *,
        coalesce(
            error,
            path || ': it has 0 good rows, and min_rows is 1. Ask the supplier for a corrected file; '
                || 'or, if so few are right, set min_rows = 0. Nothing was loaded from it.'
        ) as message
    from outcomes
    where failed
    qualify row_number() over (
        partition by delivery order by contract = {{ contract | literal }} desc, kind desc, written_at desc, error
    ) = 1
),

retractions as (
    select delivery, arg_max(kind, number) = 'retract' as retracted, max(number) as last_number
    from {{ ref("ledger") }}
    where kind in ('retract', 'restore')
    group by delivery
),

facts as (
    select
        copies.delivery, copies.file, copies.source_key, copies.modified_at, copies.sequence,
        copies.sha256, copies.raw, copies.stream, copies.low, copies.high,
        loads.contract, loads.data, loads.parts, loads.rows,
        loads.delivery is not null as has_load,
        failures.delivery is not null as has_failure,
        coalesce(failures.kind = 'load' and failures.contract = {{ contract | literal }}, false) as known_to_be_empty,
        coalesce(failures.contract = {{ contract | literal }} and loads.contract <> failures.contract, false)
            as reprocess_failed,
        coalesce(retractions.retracted, false) as retracted,
        coalesce(loads.last_load, failures.last_load, 0) as last_load,
        coalesce(retractions.last_number, 0) as last_retraction,
        -- The contract decides received_at, so an outcome knows it better than the copy does.
        case when has_load then loads.received_at when has_failure then failures.received_at
            else copies.received_at end as arrival,
        coalesce(loads.timing, failures.timing, copies.timing) <> 'modified' as timed_by_path,
        case when has_load then loads.rejects else failures.rejects end as rejects_object,
        case when has_load then loads.rejected_rows else failures.rejected_rows end as bad_rows,
        case when has_load then loads.warnings else failures.warnings end as warning_list,
        failures.message as failure_message
    from copies
    left join loads on loads.delivery = copies.delivery
    left join failures on failures.delivery = copies.delivery
    left join retractions on retractions.delivery = copies.delivery
),

versions as (
    select
        *,
        case when timed_by_path and arrival is not null then epoch_us(arrival)::varchar else delivery end as batch,
        row_number() over path_order as version,
        coalesce(sha256 = lag(sha256) over path_order, false) as repeat,
        has_load and not retracted and not repeat as usable
    from facts
    window path_order as (partition by file order by modified_at, sequence, delivery)
),

judged as (
    select
        *,
        coalesce(version < max(version) filter (usable) over (partition by file), false) as has_later_load,
        case
            when retracted then 'retracted'
            when repeat then 'repeat'
            when has_failure and not has_load and version < max(version) filter (usable) over (partition by file)
                then 'superseded'
            {% if from_table %}
            -- A later extraction read the whole range of this failed one.
            when has_failure and not has_load and exists (
                select 1 from versions as later
                where later.usable and later.modified_at > versions.modified_at and (
                    coalesce(later.low, later.high) is null
                    or later.stream = versions.stream
                    and (later.low is null or later.low <= versions.low)
                    and (later.high is null or later.high >= versions.high)
                )
            ) then 'superseded'
            {% endif %}
            -- A clean correction replaces the original whole. Any other only upserts.
            when version < max(version) filter (usable and rows > 0 and bad_rows = 0) over (partition by file, batch)
                then 'superseded'
            when has_load then 'loaded'
            when has_failure then 'failed'
            else 'pending'
        end as status
    from versions
)

-- Whether a repeat or a retracted delivery was ever read depends on timing, so its outcome is not shown.
select
    delivery, file, source_key, modified_at, sha256, raw, status, batch, parts, last_load, last_retraction,
    arrival as received_at,
    row_number() over (order by arrival nulls first, modified_at, file, sequence, delivery) as position,
    -- Its reprocess failed, and the supplier has sent the file again since. Reprocessing cannot help it.
    usable and reprocess_failed and has_later_load as corrected,
    usable and contract <> {{ contract | literal }} and not corrected as stale,
    -- A superseded delivery with no outcome is still loaded, since F_versions shows it.
    status = 'pending' or (status = 'failed' and not known_to_be_empty)
        or (status = 'superseded' and not has_load and not has_failure) as needs_load,
    case when usable then contract end as contract,
    case when usable then data end as data,
    case when usable then rows when has_failure and not (retracted or repeat) then 0 end as rows,
    case when not (retracted or repeat) then rejects_object end as rejects,
    case when not (retracted or repeat) then bad_rows end as rejected_rows,
    -- A failed reprocess shows its error beside the older load that still serves.
    case when not (retracted or repeat or corrected) and (not has_load or reprocess_failed)
        then failure_message end as error,
    case when not (retracted or repeat) then nullif(array_to_string(warning_list, chr(10)), '') end as warnings
from judged
