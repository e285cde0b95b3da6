-- One row per delivery: its status, the load that serves it, and its position in delivery order.
with loads as (
    -- The load under the current contract serves, else the latest successful one.
    select *, max(number) over (partition by delivery) as last_number
    from ledger
    where kind = 'load'
    qualify row_number() over (
        partition by delivery order by contract = {{ contract | literal }} desc, number desc
    ) = 1
),

failures as (
    select *
    from ledger
    where kind = 'failure'
    qualify row_number() over (
        partition by delivery order by contract = {{ contract | literal }} desc, written_at desc, error
    ) = 1
),

marks as (
    select delivery, arg_max(kind, number) = 'retract' as retracted, max(number) as last_number
    from ledger
    where kind in ('retract', 'restore')
    group by delivery
),

facts as (
    select
        copied.delivery, copied.file, copied.source_key, copied.modified_at, copied.sequence,
        copied.sha256, copied.raw, copied.stream, copied.low, copied.high, loads.contract, loads.data, loads.parts, loads.rows,
        loads.delivery is not null as has_load,
        failures.delivery is not null as has_failure,
        coalesce(marks.retracted, false) as retracted,
        coalesce(loads.last_number, 0) as last_load,
        coalesce(marks.last_number, 0) as last_mark,
        -- The contract decides received_at, so an outcome knows it better than the copy does.
        case when has_load then loads.received_at when has_failure then failures.received_at
            else copied.received_at end as arrival,
        coalesce(loads.timing, failures.timing, copied.timing) <> 'modified' as timed_by_path,
        case when has_load then loads.rejects else failures.rejects end as rejects_object,
        case when has_load then loads.rejected_rows else failures.rejected_rows end as bad_rows,
        case when has_load then loads.warnings else failures.warnings end as notes,
        -- A failed reprocess shows its error beside the older load that still serves.
        case when not has_load or (failures.contract = {{ contract | literal }} and loads.contract <> failures.contract)
            then failures.error end as fault
    from ledger as copied
    left join loads on loads.delivery = copied.delivery
    left join failures on failures.delivery = copied.delivery
    left join marks on marks.delivery = copied.delivery
    where copied.kind = 'delivery'
),

versions as (
    select
        *,
        case when timed_by_path and arrival is not null then epoch_us(arrival)::varchar else delivery end as batch,
        row_number() over path as version,
        coalesce(sha256 = lag(sha256) over path, false) as repeat,
        has_load and not retracted and not repeat as stands
    from facts
    window path as (partition by file order by modified_at, sequence, delivery)
),

judged as (
    select
        *,
        case
            when retracted then 'retracted'
            when repeat then 'repeat'
            when has_failure and not has_load
                and version < max(version) filter (stands) over (partition by file)
                then 'superseded'
            {% if from_table %}
            -- A later extraction read the whole range of this failed one.
            when has_failure and not has_load and exists (
                select 1 from versions as later
                where later.stands and later.modified_at > versions.modified_at and (
                    coalesce(later.low, later.high) is null
                    or later.stream = versions.stream
                    and (later.low is null or later.low <= versions.low)
                    and (later.high is null or later.high >= versions.high)
                )
            ) then 'superseded'
            {% endif %}
            -- A clean correction replaces the original whole. Any other only upserts.
            when version < max(version) filter (stands and rows > 0 and bad_rows = 0) over (partition by file, batch)
                then 'superseded'
            when has_load then 'loaded'
            when has_failure then 'failed'
            else 'pending'
        end as status
    from versions
)

-- Whether a repeat or a retracted delivery was ever read depends on timing, so its outcome is not shown.
select
    delivery, file, source_key, modified_at, sha256, raw, status, batch, parts, last_load, last_mark,
    arrival as received_at,
    row_number() over (order by arrival nulls first, modified_at, file, sequence, delivery) as position,
    stands and contract <> {{ contract | literal }} as stale,
    case when stands then contract end as contract,
    case when stands then data end as data,
    case when stands then rows when has_failure and not (retracted or repeat) then 0 end as rows,
    case when not (retracted or repeat) then rejects_object end as rejects,
    case when not (retracted or repeat) then bad_rows end as rejected_rows,
    case when not (retracted or repeat) then fault end as error,
    case when not (retracted or repeat) then nullif(array_to_string(notes, chr(10)), '') end as warnings
from judged
