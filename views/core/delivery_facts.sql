-- One row per delivery, with what the ledger says about it alone.
{% from "macros.sql" import batch_at, contract_of, file_id, is_snapshot, load_id, own_path with context %}
with outcomes as (
    select
        outcome.*,
        copies.file as copied_file,
        outcome.contract = {{ contract_of("copies.supplier") }} as is_up_to_date,
        max(outcome.number) over (partition by outcome.delivery) as last_load,
        -- What loaded before there were holds goes on counting, even once it is loaded again.
        bool_and(outcome.kind = 'failure' or outcome.sketch_rows is not null) over (partition by outcome.delivery) as is_judged,
        {% if by_snapshots and min_rows is none %}
        -- A snapshot with no rows counts as failed. That is decided here, because a load does not know the mode.
        outcome.kind = 'failure' or (outcome.rows = 0 and {{ is_snapshot("copies.file") }}) as failed
        {% else %}
        outcome.kind = 'failure' as failed
        {% endif %}
    from {{ ref("ledger") }} as outcome
    join {{ ref("copies") }} on copies.delivery = outcome.delivery
    where outcome.kind in ('load', 'failure')
),

loads as (
    -- The load under the current contract serves, else the latest successful one.
    select *
    from outcomes
    where not failed
    qualify row_number() over (partition by delivery order by is_up_to_date desc, number desc) = 1
),

failures as (
    select
        *,
        coalesce(
            error,
            copied_file || ': it has 0 good rows, and min_rows is 1. Ask the supplier for a corrected file; '
                || 'or, if so few are right, set min_rows = 0. Nothing was loaded from it.'
        ) as message
    from outcomes
    where failed
    qualify row_number() over (partition by delivery order by is_up_to_date desc, kind desc, after_load desc nulls last, written_at desc, error) = 1
),

retractions as (
    select
        delivery,
        arg_max(kind, number) = 'retract' as retracted,
        arg_max(coalesce(replaced, false), number) as replaced,
        max(number) as last_number
    from {{ ref("ledger") }}
    where kind in ('retract', 'restore')
    group by delivery
),

spared as (
    select delivery, arg_max(key_count, number) as key_count from {{ ref("ledger") }} where kind = 'spared' group by delivery
),

facts as (
    select
        copies.delivery, copies.supplier, copies.file, copies.source_key, copies.modified_at, copies.sequence,
        copies.sha256, copies.raw, copies.stream, copies.low, copies.high,
        loads.contract, loads.data, loads.rows, loads.is_up_to_date,
        loads.is_judged, loads.sketch, loads.sketch_rows, loads.sketch_of, loads.keys_hash,
        -- `rows` is what the supplier sent. Some of them may have been erased, or have expired.
        coalesce(loads.stored_rows, loads.rows) as stored_rows, loads.spans, coalesce(loads.expired, false) as expired,
        {{ load_id("loads.") }} as load_id,
        -- Before the feed had suppliers, the count took in the parts of them all.
        case when not copies.is_from_before_suppliers then loads.parts end as parts,
        loads.delivery is not null as has_load,
        failures.delivery is not null as has_failure,
        coalesce(failures.kind = 'load' and failures.is_up_to_date, false) as known_to_be_empty,
        -- Under the same contract too, a better reader or the user's own schema can refuse a file that once loaded.
        coalesce(failures.is_up_to_date and (not loads.is_up_to_date or failures.after_load >= loads.number), false)
            as reprocess_failed,
        coalesce(retractions.retracted, false) as retracted,
        coalesce(retractions.replaced, false) as replaced,
        coalesce(loads.last_load, failures.last_load, 0) as last_load,
        coalesce(retractions.last_number, 0) as last_retraction,
        -- The contract decides received_at, so an outcome knows it better than the copy does.
        case when has_load then loads.received_at when has_failure then failures.received_at
            else copies.received_at end as arrival,
        coalesce(loads.timing, failures.timing, copies.timing) as timing,
        case when has_load then loads.rejects else failures.rejects end as rejects_object,
        case when has_load then loads.rejected_rows else failures.rejected_rows end as bad_rows,
        -- Rows of keys that nobody erased were left out for an erased value. Like bad rows, they must not read as deletes.
        coalesce(spared.key_count, 0) as spared_keys,
        bad_rows = 0 and spared_keys = 0 as is_clean,
        case when has_load then loads.warnings else failures.warnings end as warning_list,
        failures.message as failure_message
    from copies
    left join loads on loads.delivery = copies.delivery
    left join failures on failures.delivery = copies.delivery
    left join retractions on retractions.delivery = copies.delivery
    left join spared on spared.delivery = copies.delivery
),

placed as (
    select
        *,
        case when timing <> 'modified' and arrival is not null then {{ batch_at("arrival") }} else delivery end as batch,
        {{ own_path() }} as path
    from facts
)

select
    *,
    {{ file_id() }} as file_id,
    {% if revision and revision != "modified" %}
    -- Each run of digits is padded to one width, so that numbers sort as numbers. No match sorts first.
    regexp_replace(
        regexp_replace(regexp_extract(file, {{ revision | literal }}, 1), '([0-9]+)', '{{ "0" * 30 }}\1', 'g'),
        '0*([0-9]{30})', '\1', 'g'
    ) as revision
    {% else %}
    '' as revision
    {% endif %}
from placed
