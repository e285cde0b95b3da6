"""Deliveries are held, and the table would be different if they counted. `views/holds/` decides what is held."""

from collections import defaultdict
from functools import partial

from appendload import times
from appendload.ledger.acceptances import id_sql
from appendload.monitor.commands import retract_command
from appendload.monitor.findings.kinds import CheckContext, RowFinding
from appendload.monitor.harm import Harm
from appendload.query import Group, shortcut
from appendload.query.holds import OpenHold, if_released, open_holds
from appendload.rule import literal, union_of
from appendload.rule.engine import text_list
from appendload.text import counted

REASON_OF = {
    "deletes": "cut",
    "shrink": "cut",
    "overlap": "resend",
    "twin": "resend",
    "removed": "rewrite",
    "old_file": "old",
    "future": "ahead",
}
"""Each finding's name, and the hold that accepting it releases."""


def name_of(group: Group, reason: str, supplier: str | None) -> str:
    if reason == "cut":
        return "shrink" if group.feed.of(supplier).expect.max_shrink else "deletes"
    if reason == "resend":
        return "overlap" if group.feed.key else "twin"
    return next(name for name, its_reason in REASON_OF.items() if its_reason == reason)


def _rows_of_batch(group: Group, delivery: str) -> int:
    """With the other parts that count or are held beside it."""
    own = next(known for known in group.deliveries if known.delivery == delivery)
    parts = (known for known in group.deliveries if (known.batch, known.status) == (own.batch, own.status))
    return sum(part.rows or 0 for part in parts if part.file_id != own.file_id or part == own)


def _about_a_cut(group: Group, hold: OpenHold) -> str:
    own, against = hold.delivery, hold.against
    assert against
    if against.file_id == own.file_id and (against.batch == own.batch or not group.feed.key):
        rows, before, other = own.rows or 0, against.rows or 0, "the version that it would replace"
    else:
        rows, before, other = _rows_of_batch(group, own.delivery), _rows_of_batch(group, against.delivery), against.file
    what = "is cut short" if rows * 5 <= before * 4 else "has other keys"
    usual = f"up to {hold.figure:.0%}" if (hold.figure or 0) >= 0.01 else "under 1%"
    return f"{own.file} {what}: it has {counted(rows, 'row')}, and {other} had {before:,}. The usual loss is {usual}."


def _explained(group: Group, hold: OpenHold) -> tuple[str, dict[str, str], str]:
    """What is odd; the command for each reading but that it is true, the likeliest first; and the setting."""
    own, against, feed = hold.delivery, hold.against, group.name
    wrong = {"it is wrong": retract_command(feed, own.delivery, "It is wrong", hold.reason in ("resend", "rewrite"))}
    if hold.reason == "ahead":
        days = (own.received_at - own.modified_at).days if own.received_at else 0
        odd = (
            f"{own.file} is dated {times.brief(own.received_at)} UTC, {counted(days, 'day')} after it was written, and "
            f"would outrank all that comes until then. "
            f"This supplier's others are at most {counted(round(hold.figure or 0), 'day')} ahead."
        )
        return odd, wrong, f'hold.ahead = "{days + 31}d"'
    assert against
    if hold.reason == "cut":
        return _about_a_cut(group, hold), wrong, 'hold.shrink and hold.deletes to a share such as "90%", or to "off"'
    if hold.reason == "old":
        since = counted(int(hold.figure or 0), "file")
        odd = f"{own.file} has the same bytes as {against.file} had, and would undo the {since} that came since."
        return odd, wrong, 'hold.old_files = "off"'
    replaces = {f"it replaces {against.file}": retract_command(feed, against.delivery, "It was sent again", True)}
    if hold.reason == "rewrite":
        odd = f"{own.file} is part of a batch that was written again without {against.file}, which would still count."
        return odd, replaces | wrong, 'when_removed = "withdraw", or hold.rewrites = "off"'
    raised_by = next(known for known in group.deliveries if known.delivery == hold.since)
    shared = f"about {round(hold.figure or 0):,} of its {counted(raised_by.rows or 0, 'row')}"
    if group.feed.key:
        odd = f"{raised_by.file} has keys of {against.file} in {shared}, so it looks like a resend."
        return odd, replaces | wrong, 'revision, or hold.overlap = "off"'
    odd = f"{raised_by.file} repeats {against.file}, alone or with other files, in {shared}, which would count twice."
    return odd, wrong | replaces, 'key, revision, or hold.overlap = "off"'


def _select(group: Group, name: str, supplier: str | None, holds: list[OpenHold]) -> str:
    """It has no row if releasing them would change none."""
    held, newest = [hold.delivery for hold in holds], holds[-1]
    odd, readings, setting = _explained(group, newest)
    earlier, later = (shortcut(side).select("current") for side in (group, if_released(group, held)))
    subject = literal(" ".join(sorted({hold.since for hold in holds})))
    whose = f"{literal(supplier) if supplier else 'null'}::varchar"
    what = "Its deletes are" if newest.holds_only_deletes else "It is"
    others = f", with {counted(len(held) - 1, 'other file')}" if len(held) > 1 else ""
    commands = "".join(f" If {reading}, run `{command}`." for reading, command in readings.items())
    return f"""
        select
            {whose} as supplier, {subject} as subject,
            concat(
                {literal(f"{odd} {what} held{others}. Counting it would add ")}, count(*) filter (_change = 'insert'),
                if(count(*) filter (_change = 'insert') = 1, ' row', ' rows'),
                ', change ', count(*) filter (_change = 'update'),
                ' and delete ', count(*) filter (_change = 'delete'),
                {literal(f". If it is true, run `appendload accept {group.name} ")},
                {id_sql(literal(group.name), literal(name), whose, subject)},
                {literal(f" --reason 'It is true'`.{commands} If that is this supplier's habit, set {setting}.")}
            ) as message,
            {literal(next(iter(readings.values())))} as command,
            {text_list([delivery.delivery for delivery in held])} as deliveries
        from ({group.steps.bind(earlier=earlier, later=later).select("changes")})
        having count(*) > 0"""


def _query(name: str, context: CheckContext) -> str | None:
    by_supplier = defaultdict(list)
    for hold in open_holds(context.group):
        if name_of(context.group, hold.reason, hold.delivery.supplier) == name:
            by_supplier[hold.delivery.supplier].append(hold)
    selects = [_select(context.group, name, supplier, holds) for supplier, holds in by_supplier.items()]
    return union_of(selects) if selects else None


FINDINGS = [RowFinding(name, partial(_query, name), Harm.WRONG, None, is_hold=True) for name in REASON_OF]
