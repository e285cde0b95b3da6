{% if keyed %}
-- Each key's greatest row.
select {{ row | names }} from ranked where _rank = 1
{% else %}
-- With no key, rows follow their file: only the newest loaded version of each path counts.
select {{ row | names }}
from counted
where _position in (select max(position) from standing group by file)
{% endif %}
