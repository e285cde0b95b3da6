"""Parts of one batch share keys, so one of them is probably a resend."""

from collections import defaultdict

from appendload.ledger import Delivery
from appendload.monitor.findings.kinds import Look, RowFinding
from appendload.query import candidates

# Hashes stand in for keys, which makes it several times quicker.
_SQL = """
{% from "macros.sql" import retract_command with context %}
with parts as (
    select delivery, supplier, file, batch, position, rows, dense_rank() over (order by batch) as batch_number,
        dense_rank() over (order by file_id) as file_number
    from {{ ref("loaded_deliveries") }}
),

shared as (
    select min(position) as earlier, max(position) as later
    from (select hash({{ identity | names }}) as identity, _delivery from {{ ref("loaded_rows") }}) as keys
    join parts on parts.delivery = keys._delivery
    group by hash(identity, batch_number)
    having min(file_number) < max(file_number)
),

pairs as (
    select earlier, later, count(*) as keys from shared group by earlier, later
)

select
    any_value(later.supplier) as supplier,
    string_agg(earlier.delivery || later.delivery, '' order by pairs.earlier, pairs.later) as subject,
    concat(
        first(concat(
            earlier.file, ' and ', later.file, ' are parts of one batch, yet share ', keys,
            if(keys = 1, ' key', ' keys'), ' (they have ', earlier.rows, ' and ', later.rows, ' rows)'
        ) order by keys desc, pairs.earlier, pairs.later),
        if(count(*) > 1, ', as do other parts of that batch', ''),
        '. If one is a resend, set revision, or retract the other with --replaced.'
    ) as message,
    first(
        {{ retract_command("earlier.delivery", "It was sent again", replaced=true) }}
        order by keys desc, pairs.earlier, pairs.later
    ) as command,
    flatten(list([earlier.delivery, later.delivery])) as deliveries
from pairs
join parts as earlier on earlier.position = pairs.earlier
join parts as later on later.position = pairs.later
group by later.batch
"""


def _query(look: Look) -> str | None:
    views, batches = look.views, defaultdict[str, list[Delivery]](list)
    if not views.feed.key or len({one.batch for one in views.loaded}) == len(views.loaded):
        return None
    for one in candidates(views):
        batches[one.batch] += [one] * bool(one.rows)
    parts = [
        one
        for batch in batches.values()
        if len({one.file_id for one in batch}) > 1 and any(map(look.wants, batch))
        for one in batch
    ]
    if not parts:
        return None
    # With `order_by`, a batch may rightly have several versions of a record.
    identity = [*views.feed.key, *views.feed.contract.order_by]
    return (
        views.steps.bind(loaded_rows=views.rows_of(parts))
        .materializing("loaded_deliveries")
        .query(_SQL, identity=identity)
    )


FINDING = RowFinding("overlap", _query, in_runs=True)
