-- Each time that `expire` took rows from a load. `kept_for` is null if it took them all because the load did not count.
select load_id, number, was_serving, kept_for, outranked_by, outranked_by_earlier
from {{ ref("ledger") }}
where kind = 'rewrite' and load_id is not null
