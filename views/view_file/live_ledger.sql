-- For a view file: the ledger, read afresh by each query. It raises rather than let a view be silently wrong.
{% from "macros.sql" import contract_of, is_in_group, supplier_of with context %}
{% macro shape(settings) -%}
json_merge_patch({{ settings }}, '{"columns": null, "positions": null}')::varchar || json_transform({{ settings }}, {{ column_types | literal }})::varchar
{%- endmacro %}
with objects as materialized (
    select filename, content from read_text({{ ledger_glob | literal }})
),

entries as materialized (
    select unnest(json_transform(line, {{ fields | literal }}))
    from (select unnest(string_split(rtrim(content, chr(10)), chr(10))) as line from objects)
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

{% if config_glob %}
-- The feed's settings in the config that is in force, if that was recorded after this file was written.
recorded as (
    select unnest(json_transform(json_extract(content, '$.feeds.*')::json, '[{"folder": "varchar", "rule": "varchar"}]'), recursive := true)
    from (select * from read_text({{ config_glob | literal }}) order by filename desc limit 1)
    where (content ->> 'number')::bigint > {{ config_number }}
),

{% endif %}
faults as (
    {% if config_glob %}
    select {{ ("The key or the rule of " ~ feed ~ " has changed. Write this file again with `appendload views --out`.") | literal }} as fault
    from recorded
    where folder = {{ feed_folder | literal }} and rule <> {{ rule_hash | literal }}
    union all
    {% endif %}
    select {{ ("Feed " ~ feed ~ " has loads under a newer contract than this file knows. Write it again with `appendload views --out`.") | literal }} as fault
    from judged
    where kind = 'load' and {{ is_in_group("sender") }} and contract <> {{ contract_of("sender") }}
        and (contract not in ({{ contracts | map("literal") | join(", ") }}) or written_at > {{ last_older_load | literal }}::timestamptz)
    {% if has_commits %}
    union all
    select filename || ' is damaged. Run `appendload verify --repair`.'
    from objects
    where not contains(split_part(content, chr(10), 1), left(sha256(substr(content, strpos(content, chr(10)) + 1)), 16))
    union all
    select 'The ledger lacks a commit. Query again; if it stays so, run `appendload verify --repair`.'
    from entries
    where kind = 'commit'
    having count(*) < greatest(max(number), {{ last_commit }})
    {% endif %}
)

select * exclude (sender) from judged
where (select case when count(*) > 0 then error(min(fault)) else true end from faults)
