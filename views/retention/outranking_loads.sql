-- For each thinned load, the loads whose rows outranked those that it lost. One that came earlier won by order_by.
select load_id, unnest(outranked_by) as outranking_load, true as came_later from {{ ref("thinnings") }}
union all
select load_id, unnest(outranked_by_earlier) as outranking_load, false as came_later from {{ ref("thinnings") }}
