-- A winner is current unless it marks its key as deleted, or a later batch covers it.
{% from "macros.sql" import covers, is_alive with context %}
{% set is_covered %}
    {{ covers("winners") }}
    {% if as_of %}
    and coverage._received_at <= {{ as_of }}
    {% endif %}
{% endset %}
select *
from {{ ref("winners") }}
{% if may_be_covered and few_covers %}
-- "is true" makes DuckDB try each cover on each row, which for a few is quickest.
anti join {{ ref("coverage") }} on (
{{ is_covered }}) is true
{% endif %}
where {{ is_alive() }}
{% if may_be_covered and not few_covers %}
and not exists (
    select 1 from {{ ref("coverage") }} where
{{ is_covered }})
{% endif %}
