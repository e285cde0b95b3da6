-- A winner is current unless it marks its key as deleted, or a later batch covers it.
select *
from winners
{% if by_snapshots or by_windows %}
anti join coverage on coverage._position > winners._position
    {% for column in scope %}
    and coverage.{{ column | name }} is not distinct from winners.{{ column | name }}
    {% endfor %}
    {% if as_of %}
    and coverage._received_at <= {{ as_of }}
    {% endif %}
    {% if by_windows %}
    and ({{ "coverage._whole or " if by_snapshots }}winners.{{ window | name }} between coverage._least and coverage._greatest)
    {% endif %}
{% endif %}
{% if deleted_when %}
where (
{{ deleted_when }}
) is not true
{% endif %}
