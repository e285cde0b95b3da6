"""A batch should delete the rows that it leaves out, and may not."""

from collections.abc import Iterator
from datetime import datetime

from appendload import times
from appendload.monitor.commands import explain_command
from appendload.monitor.findings.kinds import Found, LedgerFinding, recent_since
from appendload.query import FeedViews

# A later snapshot of every row mends it. In a window feed nothing does, so there only recent batches count.
_SQL = """
select first_file, position, held_back
from {{ ref("batches") }}
where would_cover and held_back is not null
    and received_at <= {{ at | literal }}::timestamptz
    {% if window %}
    and received_at >= {{ recent_since | literal }}::timestamptz
    {% endif %}
    and position > (
        select coalesce(max(position), 0) from {{ ref("complete_batches") }}
        where covers_every_row and received_at <= {{ at | literal }}::timestamptz
    )
order by position
"""


def _find(views: FeedViews, at: datetime) -> Iterator[Found]:
    if not views.feed.rule.covers or not views.loaded:
        return
    query = views.state.steps.query(_SQL, at=times.iso(at), recent_since=times.iso(recent_since(views, at)))
    for file, position, reason in views.rows.db.execute(query).fetchall():
        command = explain_command(views.name, views.deliveries[position - 1].delivery)
        yield Found(f"the batch of {file} deletes nothing, as {reason}.", command)


FINDING = LedgerFinding("incomplete", _find)
