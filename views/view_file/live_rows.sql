-- For a view file: of all the Parquet under a glob, the rows of just the objects that the ledger names.
{% set scan = "read_parquet(" ~ glob | literal ~ ", filename = '_object', hive_partitioning = false)" %}
with named as (
    select {{ object }} as object from {{ ref("statuses") }} where {{ condition }} and {{ count }} > 0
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
