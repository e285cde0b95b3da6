"""A recent file has other columns than the file before it."""

from collections.abc import Iterator
from itertools import pairwise

from appendload.config import Feed, plain_name
from appendload.ledger.entries import LoadEntry
from appendload.monitor.commands import explain_command
from appendload.monitor.findings.kinds import Found, LedgerFinding, Look
from appendload.text import shown, some


def _columns_of(feed: Feed, load: LoadEntry) -> dict[str, str]:
    """By plain name. An archive has the columns of its first member."""
    detected = next(iter(load["detected"].get("members", {}).values()), load["detected"])
    declared = (column for column in feed.columns if column not in detected.get("absent_columns", ()))
    return {plain_name(column): column for column in (*declared, *detected.get("extra_columns", ()))}


def _find(look: Look) -> Iterator[Found]:
    views = look.views
    loads = {entry["data"]: entry for entry in views.entries if entry["kind"] == "load"}
    recent = {one.delivery for one in look.recent()}
    for supplier, loaded in look.each_supplier():
        comparable = [(one, loads[one.data]) for one in loaded if one.data and one.rows and not one.stale]
        for (_, load_before), (one, load) in pairwise(comparable):
            if one.delivery not in recent:
                continue
            had, has = _columns_of(views.feed, load_before), _columns_of(views.feed, load)
            for these, others, verb in ((has, had, "appeared in"), (had, has, "vanished from")):
                if changed := [shown(column) for plain, column in these.items() if plain not in others]:
                    message, command = f"{some(changed)} {verb} {one.file}.", explain_command(views.name, one.delivery)
                    yield Found(supplier, f"{verb} {one.delivery}", message, command)


FINDING = LedgerFinding("columns", _find)
