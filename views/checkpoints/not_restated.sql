-- The part of `kept_winners` that has to be looked up in the new loads.
select {{ row | names }} from {{ ref("checkpoint_rows") }}
{% if keyed and new_positions %}
anti join {{ ref("new_rows" if suppliers else "loaded_rows") }} as loaded_rows on
    {% for column in key %}
    {{ "and " if not loop.first }}loaded_rows.{{ column | name }} {{ "=" if new_range and new_range.column == column else "is not distinct from" }} checkpoint_rows.{{ column | name }}
    {% endfor %}
{% endif %}
where {{ "not _covered" if skip_covered else "true" }}
{% if new_range %}
    and checkpoint_rows.{{ new_range.column | name }} between {{ new_range.least }} and {{ new_range.greatest }}
{% endif %}
