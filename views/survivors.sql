-- A winner is current unless it marks its key as deleted, or a later batch covers it.
{% set covers %}
    coverage._position > winners._position
    {% for column in scope %}
    and coverage.{{ column | name }} is not distinct from winners.{{ column | name }}
    {% endfor %}
    {% if as_of %}
    and coverage._received_at <= {{ as_of }}
    {% endif %}
    {% if by_windows %}
    and ({{ "coverage._whole or " if by_snapshots }}winners.{{ window | name }} between coverage._least and coverage._greatest)
    {% endif %}
{% endset %}
select *
from winners
{% if few_covers %}
-- "is true" makes DuckDB try each cover on each row, which for a few is quickest.
anti join coverage on (
{{ covers }}) is true
{% endif %}
where {{ "(\n" ~ deleted_when ~ "\n) is not true" if deleted_when else "true" }}
{% if (by_snapshots or by_windows) and not few_covers %}
and not exists (
    select 1 from coverage where
{{ covers }})
{% endif %}
