select day, store, sum(units) as units, sum(revenue) as revenue
from sales
group by day, store
