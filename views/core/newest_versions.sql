-- The position of each file's newest loaded version. In a feed without a key, only those count.
select max(position) as position
from {{ ref("loaded_deliveries") }}
group by file_id
