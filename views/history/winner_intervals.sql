-- Each row that was ever its key's winner, with the time when another took over, and when a batch first covered it.
{% from "macros.sql" import in_window, same_scope with context %}
{% set within = (("_supplier",) if suppliers else ()) + scope %}
{% set covered_by = within + ((window,) if window and window not in scope else ()) %}
{% if keyed %}
with won_on_arrival as (
    -- A row wins on arrival if nothing received by then outranks it.
    select *
    from {{ ref("ranked_rows") }}
    qualify _rank = min(_rank) over (partition by {{ key | names }} order by _received_at)
),

past_winners as (
    select
        {{ row | names }},
        lead(_received_at) over (partition by {{ key | names }} order by _received_at) as _replaced_at
    from won_on_arrival
)
{% else %}
with file_versions as (
    select position, lead(received_at) over (partition by file_id order by position) as replaced_at
    from {{ ref("loaded_deliveries") }}
),

past_winners as (
    select counted_rows.*, file_versions.replaced_at as _replaced_at
    from {{ ref("counted_rows") }}
    join file_versions on file_versions.position = counted_rows._position
)
{% endif %}
{% if may_be_covered %}
,

covers as (
    {% if window %}
    -- Each batch once per distinct value that it covers, not once per key: that keeps the cost near the row count.
    {% for condition in (["coverage._snapshot"] if by_snapshots else []) + [in_window("seen." ~ window | name)] %}
    {{ "union all" if not loop.first }}
    select {{ covered_by | names("seen") }}, coverage._position, coverage._received_at as _covers_at
    from (select distinct {{ covered_by | names }} from {{ ref("counted_rows") }}) as seen
    join {{ ref("coverage") }} on {{ condition }} and {{ same_scope("seen") }}
    {% endfor %}
    {% else %}
    select {{ within | names }}{{ ", " if within }}_position, _received_at as _covers_at from {{ ref("coverage") }}
    {% endif %}
)

-- The first batch that covers the row and came after it.
select past_winners.*, covers._covers_at as _covered_at
from past_winners
asof left join covers on covers._position > past_winners._position
    {% if covered_by %}
    -- As parts of a row, nulls are equal.
    and row({{ covered_by | names("covers") }}) = row({{ covered_by | names("past_winners") }})
    {% endif %}
{% else %}

select *, null::timestamptz as _covered_at from past_winners
{% endif %}
