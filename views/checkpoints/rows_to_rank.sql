-- Takes the place of `counted_rows`: the new loads' rows, and the checkpoint's winners that could outrank them.
{% if new_positions | length == 1 and not suppliers %}
select *, {{ new_positions[0] }}::bigint as _position from {{ ref("loaded_rows") }}
{% else %}
select * from {{ ref("new_rows") }}
{% endif %}
{% if rank_checkpoint %}
union all
select * from {{ ref("restated_winners") }}
{% endif %}
