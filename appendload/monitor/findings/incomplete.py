"""A batch should delete the rows that it leaves out, and may not."""

from collections.abc import Iterator

from appendload import times
from appendload.monitor.commands import explain_command
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding
from appendload.monitor.harm import Harm
from appendload.rule.engine import text_list

# A later snapshot of every row mends it. In a window feed nothing does, so there only recent batches count.
_SQL = """
{% from "macros.sql" import same_supplier with context %}
select first_file, position, why_incomplete
from {{ ref("batches") }}
where would_cover and why_incomplete is not null and not has_held_deletes
    and received_at <= {{ at | literal }}::timestamptz
    {% if window %}
    and list_contains({{ recent }}, batch)
    {% endif %}
    and position > (
        select coalesce(max(position), 0) from {{ ref("complete_batches") }} as complete
        where covers_every_row and received_at <= {{ at | literal }}::timestamptz
            and {{ same_supplier("complete.supplier", "batches.supplier") }}
    )
order by position
"""


def _find(context: CheckContext) -> Iterator[Found]:
    group = context.group
    if not group.feed.rule.covers or not group.loaded:
        return
    query = group.steps.query(
        _SQL, at=times.iso(context.at), recent=text_list([delivery.batch for delivery in context.recent()])
    )
    for file, position, reason in group.db.execute(query).fetchall():
        first_part = group.deliveries[position - 1]
        message = f"the batch of {file} deletes nothing, as {reason}."
        yield Found(
            first_part.supplier,
            f"{first_part.delivery} {reason}",
            message,
            explain_command(group.name, first_part.delivery),
        )


FINDING = LedgerFinding("incomplete", _find, Harm.WRONG, None)
