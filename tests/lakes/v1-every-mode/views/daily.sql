select day, sum(v) as total from windows group by day
