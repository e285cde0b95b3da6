-- A winner is current unless it marks its key as deleted, or a later batch covers it.
{% macro later() %}
        coverage._position > winners._position
        {% for column in scope %}
        and coverage.{{ column | name }} is not distinct from winners.{{ column | name }}
        {% endfor %}
        {% if as_of %}
        and coverage._received_at <= {{ as_of }}
        {% endif %}
{% endmacro %}
select *
from winners
where {{ "(\n" ~ deleted_when ~ "\n) is not true" if deleted_when else "true" }}
{% if by_snapshots %}
    and not exists (
        select 1 from coverage
        where coverage._whole and
{{ later() }}    )
{% endif %}
{% if by_windows %}
    and not exists (
        select 1 from coverage
        where winners.{{ window | name }} between coverage._least and coverage._greatest and
{{ later() }}    )
{% endif %}
