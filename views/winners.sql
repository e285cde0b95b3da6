{% if keyed and all_keys_wanted and not order_by %}
-- Each key's greatest row. This form is quicker over a whole table, but no filter can shorten it.
select {{ row | names }}
from counted
where {{ arrival }} in (select max({{ arrival }}) from counted group by {{ key | names }})
{% elif keyed %}
-- Each key's greatest row.
select {{ row | names }} from ranked where _rank = 1
{% else %}
-- With no key, rows follow their file: only the newest loaded version of each path counts.
select {{ row | names }}
from counted
where _position in (select max(position) from standing group by file)
{% endif %}
