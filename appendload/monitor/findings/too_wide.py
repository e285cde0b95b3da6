"""A batch is wider than `max_window`, though each of its files loaded, so it deletes nothing."""

from datetime import datetime

from appendload import times
from appendload.monitor.findings.kinds import RowFinding, recent_since
from appendload.query import FeedViews

_SQL = """
select
    concat(
        'the batch of ', first_file, ' deletes nothing, as it is wider than max_window. ',
        'If it is a full export, name it in snapshots.'
    ) as message,
    {{ ("appendload status " ~ feed) | literal }} as command
from {{ ref("complete_batches") }}
where received_at between {{ recent_since | literal }}::timestamptz and {{ at | literal }}::timestamptz
    and rows > 0 and batch not in (select _batch from {{ ref("coverage") }})
"""


def _query(views: FeedViews, at: datetime) -> str | None:
    if views.feed.contract.max_window is None or not views.loaded:
        return None
    return views.steps.query(_SQL, at=times.iso(at), recent_since=times.iso(recent_since(views, at)))


FINDING = RowFinding("incomplete", _query)
