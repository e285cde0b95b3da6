-- Deliveries whose paths put them much further ahead of the time they were written than this supplier's others are.
{% from "holds/hold_macros.sql" import is_habit, vouched_by with context %}
with leads as (
    select
        delivery, supplier, position, {{ vouched_by("file_versions", "ahead") }} as vouched_by,
        greatest(epoch_us(arrival) - epoch_us(modified_at), 0) / 86400000000 as days_ahead,
        arrival > min(arrival) over (partition by supplier order by modified_at desc, position desc) as outranks_later_files
    from {{ ref("file_versions") }}
    where usable
),

jumps as (
    select
        *,
        lag(days_ahead) over rising as days_below,
        {% if hold.ahead is none %}
        -- Most files say what is usual.
        row_number() over rising * 2 > count(*) over (partition by supplier) + 1
            and days_ahead - lag(days_ahead) over rising > case when outranks_later_files then 14 else 45 end as is_jump
        {% else %}
        days_ahead > {{ hold.ahead }} as is_jump
        {% endif %}
    from leads
    window rising as (partition by supplier order by days_ahead, position)
),

beyond as (
    select
        *,
        min(coalesce(days_below, 0)) filter (is_jump) over rising as usual_days,
        sum(is_jump::int) over rising as jumps
    from jumps
    window rising as (partition by supplier order by days_ahead, position)
),

habits as (
    select *, {{ is_habit("vouched_by", "(partition by supplier, jumps)") }} as is_habit from beyond where jumps > 0
)

select delivery, usual_days from habits where vouched_by is null and not is_habit
