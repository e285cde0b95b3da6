{% if keyed and all_keys_wanted and not order_by %}
-- Each key's greatest row. This form is quicker over a whole table, but no filter can shorten it.
select {{ row | names }}
from {{ ref("counted_rows") }}
where {{ arrival }} in (select max({{ arrival }}) from counted_rows group by {{ key | names }})
{% elif keyed %}
-- Each key's greatest row.
select {{ row | names }} from {{ ref("ranked_rows") }} where _rank = 1
{% else %}
-- With no key, rows follow their file.
select {{ row | names }}
from {{ ref("counted_rows") }}
where _position in (select position from {{ ref("newest_versions") }})
{% endif %}
