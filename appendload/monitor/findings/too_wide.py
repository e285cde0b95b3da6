"""A batch is wider than `max_window`, though each of its files loaded, so it deletes nothing."""

from appendload.monitor.findings.kinds import CheckContext, RowFinding
from appendload.monitor.harm import Harm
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


def _query(context: CheckContext) -> str | None:
    group = context.group
    if group.feed.contract.max_window is None or not group.loaded:
        return None
    return plain_rule(group).query(_SQL, recent=text_list([delivery.batch for delivery in context.recent()]))


FINDING = RowFinding("incomplete", _query, Harm.WRONG, None)
