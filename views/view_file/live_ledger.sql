-- For a view file: the ledger, read afresh by each query. It raises rather than let a view be silently wrong.
{% from "macros.sql" import contract_of, is_in_group, supplier_of with context %}
with entries as materialized (
    select unnest(json_transform(content, {{ fields | literal }}))
    from read_text({{ ledger_glob | literal }})
),

faults as (
    select {{ ("Feed " ~ feed ~ " has loads under a newer contract than this file knows. Write it again with `appendload views --out`.") | literal }} as fault
    from entries
    join (
        select delivery, {{ supplier_of("supplier", "source_key") }} as sender from entries where kind = 'delivery'
    ) as copied on copied.delivery = entries.delivery
    where kind = 'load' and {{ is_in_group("sender") }} and contract <> {{ contract_of("sender") }}
        and (contract not in ({{ contracts | map("literal") | join(", ") }}) or written_at > {{ last_older_load | literal }}::timestamptz)
    union all
    select 'The ledger lacks delivery ' || delivery || '. Query again; if it stays so, run `appendload verify`.'
    from entries
    where kind = 'load' and delivery not in (select delivery from entries where kind = 'delivery')
)

select * from entries
where (select case when count(*) > 0 then error(min(fault)) else true end from faults)
