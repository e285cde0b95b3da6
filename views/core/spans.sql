-- What each delivery's rows are about: their scope values, and the least and greatest value of the window column.
-- `_body_least` and `_body_greatest` leave out stray values: a few rows that lie apart from the others.
{% from "macros.sql" import window_place with context %}
{% set by = (["_delivery"] + scope | list) | names %}
{% set about = (["_delivery"] + scope | list + ([window] if window and window not in scope else [])) | names %}
{% set value = window | name if window else "null::int" %}
with sent_rows as (
    select {{ about }}, 1 as _stands_for from {{ ref("loaded_rows") }}
    {% if has_removed_rows %}
    -- A delivery still covers what it did before rows were erased or expired.
    union all
    select {{ about }}, _row from {{ ref("removed_rows") }}
    {% endif %}
){% if window_is_measured %},

places as (
    select
        {{ by }}, {{ window_place("min(" ~ value ~ ")") }} as _place,
        sum(_stands_for) as _rows, min({{ value }}) as _least, max({{ value }}) as _greatest
    from sent_rows
    group by {{ by }}, {{ window_place(value) }}
),

spaced as (
    select
        *,
        _place - lag(_place) over rising as _gap_before,
        (lead(_place) over rising) - _place as _gap_after,
        (sum(_rows) over rising) - _rows as _rows_below
    from places
    window rising as (partition by {{ by }} order by _place nulls last)
),

measured as (
    select
        *,
        median(_gap_after) over whole as _step,
        -- Five times thinner than where a usual row lies, in rows for each unit of the window column.
        sum(_rows * _rows) over whole / sum(_rows) over whole / median(_gap_after) over whole / 5 as _thin,
        sum(_rows) over whole as _all_rows,
        (sum(_rows) over whole) - _rows_below - _rows as _rows_above,
        _place - min(_place) over whole as _room_below,
        (max(_place) over whole) - _place as _room_above
    from spaced
    window whole as (partition by {{ by }})
)

-- The body starts at the first value that is not thin, or after a wide gap with thin rows beyond it.
select
    {{ by }}, sum(_rows)::bigint as _rows, min(_least) as _least, max(_greatest) as _greatest,
    greatest(
        min(_least) filter (_all_rows < 6 or (_rows < _thin * _gap_after) is not true),
        max(_least) filter (_all_rows >= 6 and _gap_before >= 5 * _step and _rows_below < least(_thin * _room_below, _all_rows / 2))
    ) as _body_least,
    least(
        max(_greatest) filter (_all_rows < 6 or (_rows < _thin * _gap_before) is not true),
        min(_greatest) filter (_all_rows >= 6 and _gap_after >= 5 * _step and _rows_above < least(_thin * _room_above, _all_rows / 2))
    ) as _body_greatest
from measured
{% else %}


select {{ by }}, sum(_stands_for)::bigint as _rows, min({{ value }}) as _least, max({{ value }}) as _greatest
from sent_rows
{% endif %}
group by {{ by }}
