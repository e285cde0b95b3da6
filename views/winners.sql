-- Each key's greatest row. The order cannot tie, so it does not matter which file was loaded first.
select *
from counted
qualify row_number() over (
    partition by {{ key | names }}
    order by {% for column in order_by %}{{ column | name }} desc nulls last, {% endfor %}_position desc, _row desc
) = 1
