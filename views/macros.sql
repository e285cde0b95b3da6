{# Conditions that more than one step needs. #}

{# Whether a path is that of a full snapshot. #}
{% macro is_snapshot(file) -%}
{% if snapshots_regex %}regexp_full_match({{ file }}, {{ snapshots_regex | literal }}){% else %}{{ by_snapshots | lower }}{% endif %}
{%- endmacro %}

{# Whether a row of `coverage` is for the scope values that `rows` has. #}
{% macro same_scope(rows) -%}
{% for column in scope %}coverage.{{ column | name }} is not distinct from {{ rows }}.{{ column | name }} and {% endfor %}true
{%- endmacro %}

{# Whether a window value lies within a row of `coverage`. A null never does. #}
{% macro in_window(value) -%}
{{ value }} between coverage._least and coverage._greatest
{%- endmacro %}

{# Whether the row in `rows` lies within what a row of `coverage` speaks for. #}
{% macro reaches(rows, value=none) -%}
{{ same_scope(rows) }}
{%- if window %} and ({{ "coverage._snapshot or " if by_snapshots }}{{ in_window(value or rows ~ "." ~ window | name) }}){% endif %}
{%- endmacro %}

{# Whether a row of `coverage` covers the row in `rows`: it reaches that row, and came later. #}
{% macro covers(rows) -%}
coverage._position > {{ rows }}._position and {{ reaches(rows) }}
{%- endmacro %}

{# Whether two rows have the same key. #}
{% macro same_key(left, right) -%}
{% for column in key %}{{ " and " if not loop.first }}{{ left }}.{{ column | name }} is not distinct from {{ right }}.{{ column | name }}{% endfor %}
{%- endmacro %}

{# Whether a row is not a tombstone. The line breaks end any comment in the user's SQL. #}
{% macro is_alive() -%}
{% if deleted_when %}(
{{ deleted_when }}
) is not true{% else %}true{% endif %}
{%- endmacro %}
