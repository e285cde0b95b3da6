"""A batch should delete the rows that it leaves out, and may not."""

from collections.abc import Iterator

from appendload import times
from appendload.monitor.commands import explain_command
from appendload.monitor.findings.kinds import Found, LedgerFinding, Look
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


def _find(look: Look) -> Iterator[Found]:
    views = look.views
    if not views.feed.rule.covers or not views.loaded:
        return
    query = views.steps.query(
        _SQL, at=times.iso(look.at), recent=text_list([delivery.batch for delivery in look.recent()])
    )
    for file, position, reason in views.db.execute(query).fetchall():
        item = views.deliveries[position - 1]
        message = f"the batch of {file} deletes nothing, as {reason}."
        yield Found(item.supplier, f"{item.delivery} {reason}", message, explain_command(views.name, item.delivery))


FINDING = LedgerFinding("incomplete", _find)
