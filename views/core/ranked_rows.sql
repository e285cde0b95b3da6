-- Each key's rows from greatest (1) to least. The order cannot tie, so it does not matter which file loaded first.
select
    *,
    row_number() over (
        partition by {{ key | names }}
        order by {% for column in order_by %}{{ column | name }} desc nulls last, {% endfor %}{{ arrival }} desc
    ) as _rank
from {{ ref("counted_rows") }}
