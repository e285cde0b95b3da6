-- The loads that count. With `through_outranking_loads`, also the loads that outranked them, and so on.
{% if through_outranking_loads %}
with recursive reached(load_id) as (
    select load_id from {{ ref("stored_loads") }} where {{ through_outranking_loads }}
    union
    select outranking_load from {{ ref("outranking_loads") }} join reached on reached.load_id = outranking_loads.load_id
)

select * from stored_loads where load_id in (select load_id from reached)
{% else %}
select * from {{ ref("stored_loads") }} where counts
{% endif %}
