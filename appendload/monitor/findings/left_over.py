"""A file that today's contract refuses was sent again, yet some rows of the refused version are still current."""

from datetime import datetime

from appendload.monitor.commands import retract_command
from appendload.monitor.findings.kinds import RowFinding
from appendload.query import FeedViews

_SQL = """
select
    concat(
        'an earlier version of ', _file, ' breaks the contract, and still gives ', count(*),
        ' of the current rows, which its correction lacks. Retract it, or ask for those rows again.'
    ) as message,
    replace({{ command | literal }}, 'DELIVERY', _delivery) as command
from ({{ current }})
where _delivery in (select delivery from {{ ref("statuses") }} where corrected)
group by _delivery, _file
"""


def _query(views: FeedViews, at: datetime) -> str | None:
    if not any(one.corrected for one in views.loaded):
        return None
    command = retract_command(views.name, "DELIVERY", "It was corrected")
    return views.steps.query(_SQL, current=views.current_steps().select("current"), command=command)


FINDING = RowFinding("stale", _query)
