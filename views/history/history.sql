-- F_history: one row per stretch of time in which a key was current with the same values. None starts before the horizon.
{% from "macros.sql" import is_alive, refusal with context %}
with current_intervals as (
    {% set start = "greatest(_received_at, (select horizon from " ~ ref("expiry") ~ "))" if may_have_expired else "_received_at" %}
    select *, {{ start }} as _from, least(_replaced_at, _covered_at) as _to
    from {{ ref("winner_intervals") }}
    where (_to is null or _to > _from) and {{ is_alive() }}
),

compared as (
    -- The same values sent again, with no gap, continue the stretch before.
    select
        *,
        lag(_to) over timeline is not distinct from _from
        {% for column in columns if column not in key %}
            and lag({{ column | name }}) over timeline is not distinct from {{ column | name }}
        {% endfor %}
            as _continues,
        lag(_to) over timeline as _previous_to,
        last_value(_to) over (timeline rows between unbounded preceding and unbounded following) as _last_to
    from current_intervals
    window timeline as (partition by {{ key | names }} order by _from)
)

{{ refusal(columns + ["_valid_from", "_valid_to"] + supplier_column, {"_valid_from": "timestamptz", "_valid_to": "timestamptz"}) -}}
-- A stretch ends where the row before the next stretch ends.
select
    {{ columns | names }},
    _from as _valid_from,
    lead(_previous_to, 1, _last_to) over (partition by {{ key | names }} order by _from) as _valid_to{{ ", _supplier" if suppliers }}
from compared
where not _continues
