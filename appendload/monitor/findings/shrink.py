"""A snapshot has far fewer rows than the one before it."""

from collections.abc import Iterator
from datetime import datetime

from appendload import times
from appendload.monitor.commands import retract_command
from appendload.monitor.findings.kinds import Found, LedgerFinding, recent_since
from appendload.query import FeedViews
from appendload.text import counted

_SQL = """
select first_file, position, rows, lag(rows) over (order by position) as rows_before
from {{ ref("complete_batches") }}
where is_snapshot and received_at <= {{ at | literal }}::timestamptz
qualify (rows_before - rows) * 100 > rows_before * {{ percent }}
    and (received_at >= {{ recent_since | literal }}::timestamptz or position = max(position) over ())
order by position
"""


def _find(views: FeedViews, at: datetime) -> Iterator[Found]:
    limit = views.feed.expect.max_shrink
    if not limit or not views.feed.rule.has_snapshots:
        return
    since = times.iso(recent_since(views, at))
    query = views.state.steps.query(_SQL, at=times.iso(at), recent_since=since, percent=limit.removesuffix("%"))
    for file, position, rows, rows_before in views.rows.db.execute(query).fetchall():
        size = f"{counted(rows, 'row')}, down from {rows_before:,}, and max_shrink is {limit}"
        command = retract_command(views.name, views.deliveries[position - 1].delivery, "It is cut short")
        yield Found(f"{file} has {size}. If it is wrong, retract it.", command)


FINDING = LedgerFinding("shrink", _find)
