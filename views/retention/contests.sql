-- Takes the place of `counted_rows`: the rows of outranking loads that no longer count, each beside its key's winner.
-- `_load` joins the key, so that each such load is ranked against the winners alone.
{% from "macros.sql" import same_key with context %}
select {{ row | names }}, true as _is_former from {{ ref("former_rows") }}
union all
select {{ row | reject("eq", "_load") | list | names("winners_that_count") }}, asked._load, false
from {{ ref("winners_that_count") }}
join (select distinct {{ key | names }}, _load from former_rows) as asked on {{ same_key("asked", "winners_that_count") }}
