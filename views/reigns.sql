-- Each row that was ever its key's winner, with the time when another took over, and when a batch first covered it.
{% set place = scope + ((window,) if window and window not in scope else ()) %}
{% if keyed %}
with crowned as (
    -- A row wins on arrival if nothing received by then outranks it.
    select *
    from ranked
    qualify _rank = min(_rank) over (partition by {{ key | names }} order by _received_at)
),

succession as (
    select
        {{ row | names }},
        lead(_received_at) over (partition by {{ key | names }} order by _received_at) as _replaced_at
    from crowned
)
{% else %}
with editions as (
    select position, lead(received_at) over (partition by file order by position) as replaced_at
    from standing
),

succession as (
    select counted.*, editions.replaced_at as _replaced_at
    from counted
    join editions on editions.position = counted._position
)
{% endif %}
{% if by_snapshots or by_windows %}
,

covers as (
    {% if window %}
    -- Each batch once per distinct value that it covers, not once per key: that keeps the cost near the row count.
    {% for reach in ["coverage._whole"] * by_snapshots + ["places." ~ window | name ~ " between coverage._least and coverage._greatest"] %}
    {{ "union all" if not loop.first }}
    select {{ place | names("places") }}, coverage._position, coverage._received_at as _covers_at
    from (select distinct {{ place | names }} from counted) as places
    join coverage on {{ reach }}
        {% for column in scope %}
        and coverage.{{ column | name }} is not distinct from places.{{ column | name }}
        {% endfor %}
    {% endfor %}
    {% else %}
    select {{ scope | names }}{{ ", " if scope }}_position, _received_at as _covers_at from coverage
    {% endif %}
)

-- Walk rows and covers together from newest to oldest. The last cover passed is the first one after the row.
select
    *,
    min(_covers_at) over (
        {{ "partition by " ~ place | names if place }}
        order by _position desc, _covers_at nulls first
        rows unbounded preceding
    ) as _covered_at
from (select * from succession union all by name select * from covers)
qualify _covers_at is null
{% else %}

select *, null::timestamptz as _covered_at from succession
{% endif %}
