-- Takes the place of `current_rows` when the window is a timestamp. Its values are all different, so the plain form
-- tries every batch on every row. Here a row meets only the batches that reach its day, and those that are very wide.
{% from "macros.sql" import covers, is_alive with context %}
with sized as (
    select *, _snapshot or (_greatest::date - _least::date < 100) is not true as _is_wide
    from {{ ref("coverage") }}
    {% if as_of %}
    where _received_at <= {{ as_of }}
    {% endif %}
),

by_day as (
    select *, _least::date + unnest(range(_greatest::date - _least::date + 1))::int as _day from sized where not _is_wide
)

select *
from (
    select * from {{ ref("winners") }}
    anti join by_day as coverage on coverage._day = winners.{{ window | name }}::date and ({{ covers("winners") }}) is true
) as winners
where {{ is_alive() }} and not exists (select 1 from sized as coverage where _is_wide and {{ covers("winners") }})
