"""A batch is wider than `max_window`, though each of its files loaded, so it deletes nothing."""

from appendload.monitor.findings.kinds import Look, RowFinding
from appendload.query import plain_rule
from appendload.rule.engine import text_list

_SQL = """
select
    supplier,
    batch as subject,
    concat(
        'the batch of ', first_file, ' deletes nothing, as it is wider than max_window. ',
        'If it is a full export, name it in snapshots.'
    ) as message,
    {{ ("appendload status " ~ feed) | literal }} as command,
    []::varchar[] as deliveries
from {{ ref("complete_batches") }}
where list_contains({{ recent }}, batch) and rows > 0 and batch not in (select _batch from {{ ref("coverage") }})
    and batch not in (select _batch from {{ ref("judged_claims") }} where _hold_since is not null)
"""


def _query(look: Look) -> str | None:
    views = look.views
    if views.feed.contract.max_window is None or not views.loaded:
        return None
    return plain_rule(views).query(_SQL, recent=text_list([delivery.batch for delivery in look.recent()]))


FINDING = RowFinding("incomplete", _query)
