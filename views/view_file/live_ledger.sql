-- For a view file: the ledger, read afresh by each query. It raises rather than let a view be silently wrong.
{% from "macros.sql" import contract_of, is_in_group, supplier_of with context %}
{% macro shape(settings) -%}
json_merge_patch({{ settings }}, '{"columns": null, "positions": null}')::varchar || json_transform({{ settings }}, {{ column_types | literal }})::varchar
{%- endmacro %}
with entries as materialized (
    select unnest(json_transform(content, {{ fields | literal }}))
    from read_text({{ ledger_glob | literal }})
),

-- A newer contract stands in for one of this file's if it differs only in its columns, and keeps those that are known here.
stand_ins as (
    select entries.contract as newer, ours.contract as ours
    from entries
    join (
        values {% for hash, settings in current_settings.items() %}{{ ", " if not loop.first }}({{ hash | literal }}, {{ settings | literal }}::json){% endfor %}

    ) as ours(contract, settings) on {{ shape("entries.settings") }} = {{ shape("ours.settings") }}
    where kind = 'contract' and entries.contract not in ({{ every_contract | map("literal") | join(", ") }})
),

judged as (
    select entries.* exclude (settings) replace (coalesce(stand_ins.ours, entries.contract) as contract), sender
    from entries
    left join (
        select delivery, {{ supplier_of("supplier", "source_key") }} as sender from entries where kind = 'delivery'
    ) as copied on copied.delivery = entries.delivery
    left join stand_ins on stand_ins.newer = entries.contract and stand_ins.ours = {{ contract_of("sender") }}
),

faults as (
    select {{ ("Feed " ~ feed ~ " has loads under a newer contract than this file knows. Write it again with `appendload views --out`.") | literal }} as fault
    from judged
    where kind = 'load' and {{ is_in_group("sender") }} and contract <> {{ contract_of("sender") }}
        and (contract not in ({{ contracts | map("literal") | join(", ") }}) or written_at > {{ last_older_load | literal }}::timestamptz)
    union all
    select 'The ledger lacks delivery ' || delivery || '. Query again; if it stays so, run `appendload verify`.'
    from entries
    where kind = 'load' and delivery not in (select delivery from entries where kind = 'delivery')
)

select * exclude (sender) from judged
where (select case when count(*) > 0 then error(min(fault)) else true end from faults)
