-- The loads that count. With `through_witnesses`, also their witnesses, the witnesses of those, and so on.
{% if through_witnesses %}
with recursive reached(load_id) as (
    select load_id from {{ ref("stored_loads") }} where {{ through_witnesses }}
    union
    select witness from {{ ref("witnesses") }} join reached on reached.load_id = witnesses.load_id
)

select * from stored_loads where load_id in (select load_id from reached)
{% else %}
select * from {{ ref("stored_loads") }} where counts
{% endif %}
