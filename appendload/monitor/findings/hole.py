"""A stretch of the window column lies between files, and no file has it."""

from appendload.config.column import NUMBER_KINDS, TIME_KINDS
from appendload.monitor.findings.kinds import CheckContext, RowFinding
from appendload.monitor.harm import Harm
from appendload.query import plain_rule

_SQL = """
with reached as (
    select
        spans.*,
        loaded_deliveries.supplier as _supplier,
        max(_greatest) over (
            partition by loaded_deliveries.supplier{{ ", " ~ scope | names("spans") if scope }}
            order by _least rows between unbounded preceding and 1 preceding
        ) as _reached
    from {{ ref("spans") }}
    join {{ ref("loaded_deliveries") }} on loaded_deliveries.delivery = spans._delivery
)

select
    _supplier as supplier,
    concat(
        {{ ("no file has " ~ window ~ " after ") | literal }}, _reached, ' and before ', _least,
        {% for column in scope %}
        {{ (", for " ~ column ~ " ") | literal }}, {{ column | name }},
        {% endfor %}
        '.'
    ) as _subject,
    _subject as subject,
    _subject as message,
    {{ ("appendload run " ~ feed) | literal }} as command,
    []::varchar[] as deliveries
from reached
where _least > _reached + {{ "interval 1 day" if window_is_time else "1" }}
"""


def _query(context: CheckContext) -> str | None:
    group = context.group
    window = group.feed.rule.window
    if not window or group.feed.columns[window].kind not in NUMBER_KINDS + TIME_KINDS:
        return None
    return plain_rule(group).query(_SQL)


FINDING = RowFinding("hole", _query, Harm.STALE, "no file has a range of values")
