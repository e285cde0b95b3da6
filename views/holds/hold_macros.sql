{# What more than one kind of hold needs. #}

{# The columns of every step that gives holds, with no rows. #}
{% macro no_holds() -%}
select
    null::varchar as delivery, null::varchar as hold, null::varchar as hold_since, null::varchar as hold_against,
    null::double as hold_usual, null::boolean as hold_has_ended
where false
{%- endmacro %}

{# Who stands for a delivery: the acceptance that released it, or the delivery itself if it is from before holds. #}
{% macro vouched_by(delivery, hold) -%}
case when not {{ delivery }}.is_judged then {{ delivery }}.delivery else (
    select min(finding) from {{ ref("releases") }} where releases.delivery = {{ delivery }}.delivery and releases.hold = '{{ hold }}'
) end
{%- endmacro %}

{# Whether different acceptances, within a window of rows, have made a habit of it. One alone weakens nothing. #}
{% macro is_habit(vouched_by, rows) -%}
coalesce(min({{ vouched_by }}) over {{ rows }} <> max({{ vouched_by }}) over {{ rows }}, false)
{%- endmacro %}

{# About how many keys two sketches share, from the number of their buckets that agree. See docs/holds.md. #}
{% macro shared_keys(one, other, agreeing=none) -%}
{% set agreeing = agreeing or "array_length(list_intersect(" ~ one ~ ".sketch, " ~ other ~ ".sketch))" %}
case when {{ one }}.sketch_of = {{ other }}.sketch_of then
    ({{ one }}.sketch_rows + {{ other }}.sketch_rows) * {{ agreeing }}
        / (array_length(list_distinct(list_transform(list_concat({{ one }}.sketch, {{ other }}.sketch), lambda item: item // 10000))) + {{ agreeing }})
end
{%- endmacro %}

{# The items that would bring back an earlier one's content, and so undo what came between.
   `items` has delivery, supplier, series, position, content, rows, is_snapshot and vouched_by. #}
{% macro old_content(items) -%}
with first_seen as (
    select
        *,
        first_value(delivery) over same_content as first_delivery,
        row_number() over same_content = 1 or vouched_by is not null as is_new,
        case when row_number() over same_content > 1 then vouched_by end as return_vouched_by
    from {{ items }}
    window same_content as (partition by supplier, series, content order by position)
),

counted as (
    select
        *,
        sum(is_new::int) over (partition by supplier, series order by position) as changes,
        {{ is_habit("return_vouched_by", "(partition by supplier order by position)") }} as is_habit
    from first_seen
),

aged as (
    select *, changes - max(changes) filter (is_new) over (partition by supplier, series, content order by position) as undone
    from counted
)

-- A snapshot that takes back only the last change is how a list corrects itself.
select delivery, first_delivery, undone
from aged
where undone > case when is_snapshot then 1 else 0 end and rows >= {{ hold.min_rows }} and not is_habit
{%- endmacro %}
