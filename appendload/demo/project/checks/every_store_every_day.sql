-- Any row that this returns is a finding of `appendload check`.
select day, count(distinct store) as stores
from sales
group by day
having stores < 3
