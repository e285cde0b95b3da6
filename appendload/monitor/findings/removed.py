"""A file that still counts has gone from a batch that was written again, or was rolled back."""

from collections.abc import Iterator

from appendload.monitor.commands import retract_command
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding
from appendload.monitor.harm import Harm
from appendload.query import candidates
from appendload.text import counted

_SQL = """
select statuses.position, cause, is_certain, (
    select list(delivery) from statuses as other where other.batch = statuses.batch or other.path = statuses.path
)
from {{ ref("removals") }}
join {{ ref("statuses") }} on statuses.delivery = removals.delivery
where is_suspect and status = 'loaded' and rows > 0
order by statuses.position
"""


def _find(context: CheckContext) -> Iterator[Found]:
    group = context.group
    if not any(entry["kind"] == "removed" for entry in group.entries):
        return
    suspects = group.db.execute(group.steps.query(_SQL)).fetchall()
    can_be_current = {delivery.position for delivery in candidates(group)} if suspects else set()
    released = (entry for entry in group.entries if entry["kind"] == "release" and entry["hold"] != "cut")
    asked_about = {entry["delivery"] for entry in released}  # A hold has put the same question, or puts it now.
    asked_about |= {delivery.delivery for delivery in group.deliveries if delivery.status == "held"}
    for position, cause, is_certain, related in suspects:
        if position not in can_be_current:
            continue
        suspect = group.deliveries[position - 1]
        if asked_about.intersection(related):
            continue
        file = f"{suspect.file} ({counted(suspect.rows or 0, 'row')})"
        if cause == "rolled back":
            what = f"the supplier has put an older version back in place of {file}, which still counts."
        else:
            was = "was" if is_certain else "may have been"
            what = f"{file} still counts, but has gone from a batch that {was} written again."
        if is_certain:
            advice = 'Set when_removed = "withdraw", or retract it.'
        elif group.feed.rule.when_removed == "keep":
            advice = 'If it was replaced, retract it. when_removed = "withdraw" does that whenever it can be sure.'
        else:
            advice = (
                "It is kept, as it cannot be told that its replacement is all there. If it was replaced, retract it."
            )
        command = retract_command(group.name, suspect.delivery, "The supplier took it back", replaced=True)
        yield Found(suspect.supplier, suspect.delivery, f"{what} {advice}", command, tuple(related))


FINDING = LedgerFinding("removed", _find, Harm.WRONG, None, in_runs=True)
