-- Takes the place of `history`. `newer_history` is that of the reopened winners and the newer rows alone.
-- A stretch of it that starts before the news is the end of a stored one. The others are new.
{% from "macros.sql" import same_key, same_supplier with context %}
{% set shown = columns + ["_valid_from", "_valid_to"] + supplier_column %}
with placed as materialized (
    select newer_history.*, _valid_from >= starts_at as _is_new
    from {{ ref("newer_history") }}
    join {{ ref("news_since_past") }} on {{ same_supplier("news_since_past.supplier", "_supplier") }}
)

select {{ shown | names }} from {{ ref("stored_history") }} where _valid_to is not null
union all
select {{ shown | names }}
from (
    select still_open.* replace (ended._valid_to as _valid_to)
    from (select * from stored_history where _valid_to is null) as still_open
    left join (select * from placed where not _is_new) as ended on {{ same_key("ended", "still_open") }}
)
union all
select {{ shown | names }} from placed where _is_new
