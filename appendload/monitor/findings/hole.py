"""A stretch of the window column lies between files, and no file has it."""

from datetime import datetime

from appendload.config.column import NUMBER_KINDS, TIME_KINDS
from appendload.monitor.findings.kinds import RowFinding
from appendload.query import FeedViews

_SQL = """
with reached as (
    select
        *,
        max(_greatest) over (
            {{ "partition by " ~ scope | names if scope }}
            order by _least rows between unbounded preceding and 1 preceding
        ) as _reached
    from {{ ref("spans") }}
    where _delivery in (select delivery from {{ ref("loaded_deliveries") }})
)

select
    concat(
        {{ ("no file has " ~ window ~ " after ") | literal }}, _reached, ' and before ', _least,
        {% for column in scope %}
        {{ (", for " ~ column ~ " ") | literal }}, {{ column | name }},
        {% endfor %}
        '.'
    ) as message,
    {{ ("appendload run " ~ feed) | literal }} as command
from reached
where _least > _reached + {{ "interval 1 day" if window_is_time else "1" }}
"""


def _query(views: FeedViews, at: datetime) -> str | None:
    window = views.feed.rule.window
    if not window or views.feed.columns[window].kind not in NUMBER_KINDS + TIME_KINDS:
        return None
    return views.steps.query(_SQL)


FINDING = RowFinding("hole", _query)
