-- The ledger, with the objects that `erase` and `expire` have put in place of those that its entries name.
{% from "macros.sql" import load_id with context %}
with rewrites as (
    select replaces, object, stored_rows, spans, expired
    from {{ ref("stored_entries") }}
    where kind = 'rewrite'
    qualify row_number() over (partition by replaces order by number desc) = 1
)

select
    {% for field in field_names if field not in ("raw", "data", "rejects", "stored_rows", "spans", "expired", "load_id") %}
    entries.{{ field | name }},
    {% endfor %}
    case when of_raw.replaces is null then entries.raw else coalesce(of_raw.object, '') end as raw,
    coalesce(of_data.object, entries.data) as data,
    coalesce(of_data.stored_rows, entries.stored_rows) as stored_rows,
    coalesce(of_data.expired, entries.expired) as expired,
    {{ load_id("entries.") }} as load_id,
    case when of_data.replaces is null then entries.spans else of_data.spans end as spans,
    case when of_rejects.replaces is null then entries.rejects else of_rejects.object end as rejects
from {{ ref("stored_entries") }} as entries
left join rewrites as of_raw on of_raw.replaces = entries.raw
left join rewrites as of_data on of_data.replaces = entries.data
left join rewrites as of_rejects on of_rejects.replaces = entries.rejects
