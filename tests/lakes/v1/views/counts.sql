select v, count(*) as n from f group by v
