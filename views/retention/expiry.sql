-- One row: the horizon, and the error to raise if a change to the config needs rows that have expired.
-- If the settings are those of the last `expire`, the supplier caused the need, and it is a finding instead.
with last_rules as (
    select unnest(rules) as recorded
    from {{ ref("ledger") }}
    where kind = 'expire' and number in (select max(number) from ledger where kind = 'expire')
),

faults as (
    select min(concat(
        {{ ("Feed " ~ feed ~ " cannot be read with this config, which needs rows of ") | literal }}, file, ' that have expired. ',
        case cause
            when 'other rule' then 'Put key, order_by, scope and window back as they were. '
                || 'A new key or order_by works after `appendload reprocess`, if the raw copies are still there.'
            when 'older load' then 'It has gone back to an older contract. Put the newer one back; '
                || 'or change the contract in any other way and run `appendload reprocess`, if the raw copies are still there.'
            else 'Put revision, when_removed and the suppliers back as they were.'
        end
    )) as fault
    from {{ ref("expired_needs") }}
    left join last_rules on recorded = {{ (status_rule ~ " ") | literal }} || coalesce(supplier, '')
    where cause in ('other rule', 'older load') or (recorded is null and cause <> 'outranking load reloaded')
)

select horizon, fault from {{ ref("horizon") }} cross join faults
