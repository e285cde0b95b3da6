"""A file's name says that it is a resend, yet the original still gives rows that the resend lacks."""

from appendload.ledger import Delivery
from appendload.monitor.findings.kinds import Look, RowFinding
from appendload.monitor.resent import first_name
from appendload.query import shortcut
from appendload.rule import literal

_SQL = """
{% from "macros.sql" import retract_command with context %}
with pairs(original, resend) as (values {{ pairs }}),

still_current as (
    select _delivery, count(*) as rows from ({{ current }}) where _delivery in (select original from pairs) group by all
)

select
    original.supplier,
    original.delivery || resend.delivery as subject,
    concat(
        resend.file, ' looks like a resend of ', original.file, ', which still gives ', still_current.rows,
        ' of the current rows. If it replaces that file, set revision, or retract that file with --replaced.'
    ) as message,
    {{ retract_command("original.delivery", "It was sent again", replaced=true) }} as command,
    [original.delivery, resend.delivery] as deliveries
from pairs
join still_current on still_current._delivery = pairs.original
join {{ ref("loaded_deliveries") }} as original on original.delivery = pairs.original
join loaded_deliveries as resend on resend.delivery = pairs.resend
order by resend.position
"""


def _query(look: Look) -> str | None:
    views = look.views
    if not views.feed.key:  # `twin.py` finds those.
        return None
    last: dict[str, Delivery] = {}
    pairs = []
    for one in (one for one in views.loaded if one.rows):
        plain = first_name(one.path)
        original, last[plain] = last.get(plain), one
        if not original or original.file_id == one.file_id or not (look.wants(one) or look.wants(original)):
            continue
        # Within one batch, `overlap.py` finds it, unless `order_by` lets parts share keys.
        if original.batch != one.batch or views.feed.contract.order_by:
            pairs.append(f"({literal(original.delivery)}, {literal(one.delivery)})")
    if not pairs:
        return None
    return views.steps.query(_SQL, pairs=", ".join(pairs), current=shortcut(views).select("current"))


FINDING = RowFinding("overlap", _query, in_runs=True)
