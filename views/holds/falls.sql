{# Finds where a series of lists loses far more than it usually does. It is held from there until it is whole again.

   `sizes` has delivery, supplier, series, position, rows, vouched_by and first_modified_at. With `by_keys` it also has a
   sketch, and with `by_range` a range of the window column. `habits_by` says whose past is the measure.
   The result has each held item's delivery and series, the delivery at which it fell, and the last one that counted. #}
{% from "holds/hold_macros.sql" import is_habit, shared_keys with context %}

{% macro lost_rows(before, now, by_range) -%}
{% if by_range %}
{# Only where they overlap can it lose rows. The less they do, the more a quiet day could explain. #}
{% set overlap = "((least(" ~ before ~ ".ends, " ~ now ~ ".ends) - greatest(" ~ before ~ ".starts, " ~ now ~ ".starts)) / (" ~ before ~ ".ends - " ~ before ~ ".starts))" %}
case when {{ overlap }} > 0 and {{ now }}.rows < {{ before }}.rows * {{ overlap }} * (1 - 1.5 * (1 - {{ overlap }}))
    then {{ before }}.rows * {{ overlap }} - {{ now }}.rows else 0 end
{%- else %}greatest({{ before }}.rows - {{ now }}.rows, 0){% endif %}
{%- endmacro %}

{# Rows that an erasure took out of the later file are not lost. #}
{% macro lost_keys(before, now) -%}
{{ before }}.sketch_rows - {{ shared_keys(before, now) }} - greatest({{ now }}.erased_rows - {{ before }}.erased_rows, 0)
{%- endmacro %}

{# Whether a loss passes a limit. With none set, that is `floor`, or as much as three usual losses in a row,
   and at least `hold.min_rows`. #}
{% macro is_beyond(limit, lost, before, usual, floor) -%}
{% if limit == "off" %}false
{%- elif limit is none %}({{ lost }} >= {{ hold.min_rows }} and ({{ lost }}) / {{ before }} >= greatest({{ floor }}, 1 - pow(1 - {{ usual }}, 3)) and {{ usual }} < 0.6)
{%- elif limit is number %}({{ lost }} > {{ limit }})
{%- else %}(({{ lost }}) * 100 > {{ before }} * {{ limit[:-1] }})
{%- endif %}
{%- endmacro %}

{# The greatest share that has certainly counted: a small one, the first, or one that people have accepted twice. #}
{% macro usual(share, floor, is_first) -%}
{% set vouched = "case when " ~ share ~ " >= " ~ floor ~ " then vouched_by end" %}
least(
    greatest(
        -- One dip among steady days is not what is usual.
        least(max({{ share }}) filter ({{ share }} < {{ floor }}) over past, 3 * avg({{ share }}) filter ({{ share }} < {{ floor }}) over past),
        max({{ share }}) filter ({{ share }} * rows_before < {{ hold.min_rows }} or ({{ is_first }} and not is_cut_short)) over past,
        case when {{ is_habit(vouched, "past") }} then max({{ share }}) filter (vouched_by is not null) over past end,
        0
    ),
    -- A habit ends when forty in a row do without it.
    coalesce(max({{ share }}) filter (not {{ is_first }}) over last_forty, 1)
)
{%- endmacro %}

{% macro falls(sizes, habits_by="supplier, series", by_keys=false, by_range=false, first_is_usual="true") -%}
{% set in_series = "partition by supplier, series order by position" %}
with recursive numbered as materialized (
    select
        *,
        row_number() over ({{ in_series }}) as step,
        lag(rows) over ({{ in_series }}) as rows_before,
        max(rows) over ({{ in_series }} rows between unbounded preceding and 1 preceding) as most_rows,
        min(rows) over ({{ in_series }} rows between 40 preceding and 1 preceding) as fewest_rows
    from {{ sizes }}
),

compared as (
    select
        now.*,
        {{ lost_rows("before", "now", by_range) }} as lost_rows,
        {{ lost_keys("before", "now") if by_keys else "null::double" }} as lost_keys,
        lost_rows / before.rows as shrink,
        {{ "lost_keys / before.rows" if keyed else "null::double" }} as loss,
        -- After one that was too large, it is as it was before.
        before.rows > before.most_rows * 1.2 and abs(now.rows - before.rows_before) * 5 <= before.rows_before as ends_a_spike,
        -- With no past to go by, only a part of the same list, or a very small one, is odd. An older list that is sent late makes none so.
        shrink >= 0.2 and lost_rows >= {{ hold.min_rows }} and before.first_modified_at <= now.first_modified_at + interval 1 day
            and (before.rows - lost_keys >= now.rows * case when before.rows < 100 then 0.9 else 0.6 end
                or now.rows < 6 and shrink >= 0.8
                or before.rows >= 100 and shrink >= case when lost_keys is null then 0.5 else 0.8 end) is true as is_cut_short
    from numbered as now
    join numbered as before on before.supplier is not distinct from now.supplier and before.series = now.series and before.step = now.step - 1
    where before.rows > 0
),

firsts as (
    select
        *,
        {{ first_is_usual }} and count(*) over so_far = 1 as is_first,
        {{ first_is_usual }} and loss is not null and count(loss) over so_far = 1 as is_first_by_keys
    from compared
    window so_far as (partition by {{ habits_by }} order by position)
),

habits as (
    select *, {{ usual("shrink", 0.2, "is_first") }} as usual_shrink, {{ usual("loss", 0.25, "is_first_by_keys") }} as usual_loss
    from firsts
    window
        past as (partition by {{ habits_by }} order by position rows between unbounded preceding and 1 preceding),
        last_forty as (partition by {{ habits_by }} order by position rows between 40 preceding and 1 preceding)
),

judged as (
    select
        *,
        {{ is_beyond(hold.shrink, "lost_rows", "rows_before", "usual_shrink", 0.2) }}
        {% if hold.shrink is none %}
            and case
                when is_first then is_cut_short
                -- A list whose keys come and go may swing widely.
                when usual_loss >= 0.3 or is_first_by_keys and loss >= shrink + 0.2 then rows_before >= 100 and step > 3 and rows * 2 < fewest_rows
                else true
            end
        {% endif %}
        as has_shrunk,
        coalesce({{ is_beyond(hold.deletes, "lost_keys", "rows_before", "usual_loss", 0.25) }}, false)
            and loss is not null{{ " and loss >= shrink + 0.1 and not is_first_by_keys" if hold.deletes is none }} as has_other_keys
    from habits
),

starts as materialized (
    select supplier, series, step, delivery, loss, has_shrunk, usual_shrink, usual_loss
    from judged
    -- hold_shrink also held what was loaded before there were other holds.
    where (has_shrunk{{ " and ends_a_spike is not true" if hold.shrink is none }} or has_other_keys) and (vouched_by is null{{ " or vouched_by = delivery and has_shrunk" if hold_shrink }})
),

-- Each lasts until an item is vouched for, or is like the last one before it again.
stretches as materialized (
    select
        starts.supplier, starts.series, starts.step, starts.delivery, base.delivery as base,
        case when has_shrunk then usual_shrink else usual_loss end as usual,
        min(now.step) as ends_at,
        min(now.step + case when now.vouched_by is null then 1 else 0 end) as next_from
    from starts
    join numbered as base on base.supplier is not distinct from starts.supplier and base.series = starts.series and base.step = starts.step - 1
    left join numbered as now on now.supplier is not distinct from starts.supplier and now.series = starts.series and now.step > starts.step
        and (now.vouched_by is not null or (
            {{ is_beyond(hold.shrink, lost_rows("base", "now", by_range), "base.rows", "usual_shrink", 0.2) }}
            {% if by_keys and keyed %}
            or {{ is_beyond(hold.deletes, lost_keys("base", "now"), "base.rows", "usual_loss", 0.25) }}
                and {{ lost_keys("base", "now") }} >= base.rows * case when has_shrunk then 0.6 else 0.75 * starts.loss end
            {% endif %}
        ) is not true)
    group by starts.supplier, starts.series, starts.step, starts.delivery, base.delivery, has_shrunk, usual_shrink, usual_loss
),

linked as materialized (
    select
        stretches.supplier, stretches.series, stretches.step, min(later.step) as next_step,
        stretches.step = min(stretches.step) over (partition by stretches.supplier, stretches.series) as is_earliest
    from stretches
    left join stretches as later on later.supplier is not distinct from stretches.supplier and later.series = stretches.series
        and later.step >= stretches.next_from
    group by stretches.supplier, stretches.series, stretches.step
),

-- What is held is no measure. So a fall from a held item is passed over, and the next comes after the stretch has ended.
in_force as (
    select supplier, series, step, next_step from linked where is_earliest
    union all
    select linked.supplier, linked.series, linked.step, linked.next_step
    from in_force
    join linked on linked.supplier is not distinct from in_force.supplier and linked.series = in_force.series and linked.step = in_force.next_step
)

select
    held.delivery, held.series, stretches.base as hold_against, stretches.usual as hold_usual, ends_at is not null as hold_has_ended,
    -- If it falls further while it is held, that is news.
    (
        select arg_max(starts.delivery, starts.step) from starts
        where starts.supplier is not distinct from held.supplier and starts.series = held.series and starts.step <= held.step
    ) as hold_since,
    {{ "coalesce(" ~ shared_keys("base", "held") ~ " < held.sketch_rows / 2, false)" if by_keys and keyed else "false" }} as has_other_keys
from in_force
join stretches on stretches.supplier is not distinct from in_force.supplier and stretches.series = in_force.series and stretches.step = in_force.step
join numbered as base on base.delivery = stretches.base and base.series = stretches.series
join numbered as held on held.supplier is not distinct from stretches.supplier and held.series = stretches.series
    and held.step >= stretches.step and (ends_at is null or held.step < ends_at)
{%- endmacro %}
