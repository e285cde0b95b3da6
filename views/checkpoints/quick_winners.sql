-- Takes the place of `winners`. Without ranking, covered rows stay among them until `current_rows` drops them.
{% if new_positions or not has_checkpoint %}
select * from {{ ref("new_winners") if rank else ref("counted_rows") }}
{{ "union all" if has_checkpoint }}
{% endif %}
{% if has_checkpoint %}
select * from {{ ref("kept_winners") }}
{% endif %}
