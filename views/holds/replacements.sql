-- The deliveries that replace earlier versions of their file whole, in `series`, unless they are held for their date.
select
    file_versions.*,
    {% if keyed and not revision %}
    file_id || ' ' || batch as series
    {% elif keyed %}
    file_id || case when timing = 'modified' then '' else ' ' || batch end as series
    {% else %}
    file_id as series
    {% endif %}
from {{ ref("file_versions") }}
where usable and rows > 0 and is_clean
    {% if may_be_ahead and hold.ahead != "off" %}
    and delivery not in (select delivery from {{ ref("dated_ahead") }})
    {% endif %}
    {% if may_have_same_bytes %}
    and delivery not in (select delivery from {{ ref("copies_of_files") }})
    {% endif %}
qualify count(*) over (partition by series) > 1
