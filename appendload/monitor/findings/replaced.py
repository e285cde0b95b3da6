"""A recent file replaced an earlier version whole, and does not look like a correction of it."""

from appendload.ledger import Delivery
from appendload.monitor.findings.kinds import Look, RowFinding
from appendload.rule import literal, names, union_of

_FEWEST_ROWS = 20

_SQL = """
{% from "macros.sql" import retract_command with context %}
select
    {{ supplier }}::varchar as supplier,
    {{ (old.delivery ~ new.delivery) | literal }} as subject,
    {{ message | literal }} as message,
    {{ retract_command(new.delivery | literal, "It is no correction") }} as command,
    [{{ old.delivery | literal }}, {{ new.delivery | literal }}] as deliveries
where {{ condition }}
"""


def _select(look: Look, old: Delivery, new: Delivery) -> str | None:
    views, before, after = look.views, old.rows or 0, new.rows or 0
    what = "its earlier version" if old.path == new.path else old.file
    replaced = f"{new.file} has {after:,} rows, and replaced {what}, which had {before:,}."
    if before - after >= _FEWEST_ROWS and after * 2 < before:
        condition, message = "true", f"{replaced} If it is cut short, retract it; min_rows refuses such files."
    elif old.expired or new.expired:
        return None
    elif old.path != new.path and views.feed.key and min(before, after) >= _FEWEST_ROWS:
        keys = (f"select {names(views.feed.key)} from ({views.rows_of([one])})" for one in (old, new))
        condition = f"not exists ({' intersect '.join(keys)})"
        message = f"{replaced} They share no key. If they are two parts of one batch, correct revision."
    else:
        return None
    supplier = literal(new.supplier) if new.supplier else "null"
    return views.steps.query(_SQL, supplier=supplier, old=old, new=new, message=message, condition=condition)


def _query(look: Look) -> str | None:
    views = look.views
    replaced = {one.file_id: one for one in views.deliveries if one.status == "superseded" and one.rows}
    if not replaced:
        return None
    files_in: dict[str, set[str]] = {}
    for one in views.deliveries:
        files_in.setdefault(one.batch, set()).add(one.file_id)
    # In a batch of several parts, rows may have moved from one to another.
    selects = [
        _select(look, replaced[one.file_id], one)
        for one in look.recent()
        if one.file_id in replaced and look.wants(one) and len(files_in[one.batch]) == 1
    ]
    return union_of([*filter(None, selects)]) if any(selects) else None


FINDING = RowFinding("deletes", _query, in_runs=True)
