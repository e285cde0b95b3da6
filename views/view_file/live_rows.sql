-- For a view file: of all the Parquet under a glob, the rows of just the objects that the ledger names.
{% set scan %}
(
    select * from read_parquet([{{ globs | map("literal") | join(", ") }}], filename = '_object', hive_partitioning = false)
    {% if passed_over %}
    -- The second condition has the ledger read first, so that its error is the one that the analyst sees.
    where not regexp_matches(_object, {{ passed_over }}) and parse_filename(_object) in (select parse_filename(object) from named)
    {% endif %}
)
{%- endset %}
with named as (
    select {{ object }} as object from {{ ref("statuses") }} where {{ condition }} and {{ count }} > 0
    {% if among %}
        and data in (select data from {{ ref(among) }})
    {% endif %}
),

-- This scan lists the glob before the one below does, so what it finds, that one finds too.
all_there as (
    select count(*) as _missing
    from named
    where parse_filename(object) not in (select parse_filename(_object) from (select distinct _object from {{ scan }}))
    having case when count(*) = 0 then true
        else error(min(object) || ' is missing. Query again; if it stays so, run `appendload verify`.') end
)

select {{ projection }}
from all_there, {{ scan }}
where parse_filename(_object) in (select parse_filename(object) from named)
