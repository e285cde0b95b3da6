-- Stretches of the window column that lie between files, and that no file speaks of. For `findings`.
with reached as (
    select
        *,
        max(_greatest) over (
            {{ "partition by " ~ scope | names if scope }}
            order by _least rows between unbounded preceding and 1 preceding
        ) as _reached
    from spans
    where _delivery in (select delivery from standing)
)

select concat(
    {{ ("no file has " ~ window ~ " after ") | literal }}, _reached, ' and before ', _least
    {% for column in scope %}
    , {{ (", for " ~ column ~ " ") | literal }}, {{ column | name }}
    {% endfor %}
) as message
from reached
where _least > _reached + {{ "interval 1 day" if window_is_time else "1" }}
