"""A file that today's contract refuses was sent again, yet some rows of the refused version are still current."""

from appendload.monitor.findings.kinds import CheckContext, RowFinding
from appendload.monitor.harm import Harm
from appendload.query import plain_rule, shortcut

_SQL = """
{% from "macros.sql" import retract_command with context %}
select
    supplier,
    delivery as subject,
    concat(
        'an earlier version of ', _file, ' breaks the contract, and still gives ', count(*),
        ' of the current rows, which its correction lacks. Retract it, or ask for those rows again.'
    ) as message,
    {{ retract_command("delivery", "It was corrected") }} as command,
    [delivery] as deliveries
from (select _delivery, _file from ({{ current }}))
join {{ ref("statuses") }} on delivery = _delivery
where corrected
group by supplier, delivery, _delivery, _file
"""


def _query(context: CheckContext) -> str | None:
    group = context.group
    if not any(delivery.corrected for delivery in group.loaded):
        return None
    return plain_rule(group).query(_SQL, current=shortcut(group).select("current"))


FINDING = RowFinding("stale", _query, Harm.WRONG, None)
