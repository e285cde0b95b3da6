"""A recent file has other columns than the file before it."""

from collections.abc import Iterator
from itertools import pairwise

from appendload.config import Feed, plain_name
from appendload.detected import Detected
from appendload.monitor.commands import explain_command
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding
from appendload.monitor.harm import Harm
from appendload.text import shown, some


def _columns_of(feed: Feed, in_file: Detected) -> dict[str, str]:
    """By plain name. An archive has the columns of its first member."""
    detected = next(iter(in_file.get("members", {}).values()), in_file)
    declared = (column for column in feed.columns if column not in detected.get("absent_columns", ()))
    return {plain_name(column): column for column in (*declared, *detected.get("extra_columns", ()))}


def _find(context: CheckContext) -> Iterator[Found]:
    group = context.group
    recent = {delivery.delivery for delivery in context.recent()}
    for supplier, loaded in context.each_supplier():
        comparable = [
            (delivery, group.detected[delivery.delivery])
            for delivery in loaded
            if delivery.data and delivery.rows and not delivery.stale
        ]
        for (_, before), (delivery, now) in pairwise(comparable):
            if delivery.delivery not in recent:
                continue
            had, has = _columns_of(group.feed, before), _columns_of(group.feed, now)
            for these, others, verb in ((has, had, "appeared in"), (had, has, "vanished from")):
                if changed := [shown(column) for plain, column in these.items() if plain not in others]:
                    message, command = (
                        f"{some(changed)} {verb} {delivery.file}.",
                        explain_command(group.name, delivery.delivery),
                    )
                    yield Found(supplier, f"{verb} {delivery.delivery}", message, command)


FINDING = LedgerFinding("columns", _find, Harm.NOTE, "a column came or went")
