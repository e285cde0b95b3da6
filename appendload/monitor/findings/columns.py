"""A recent file has other columns than the file before it."""

from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

from appendload.config import Feed, plain_name
from appendload.ledger.entries import LoadEntry
from appendload.monitor.commands import explain_command
from appendload.monitor.findings.kinds import Found, LedgerFinding, loaded_by, recent_since
from appendload.query import FeedViews
from appendload.text import shown, some


def _columns_of(feed: Feed, load: LoadEntry) -> dict[str, str]:
    """By plain name. An archive has the columns of its first member."""
    detected = next(iter(load["detected"].get("members", {}).values()), load["detected"])
    declared = (column for column in feed.columns if column not in detected.get("absent_columns", ()))
    return {plain_name(column): column for column in (*declared, *detected.get("extra_columns", ()))}


def _find(views: FeedViews, at: datetime) -> Iterator[Found]:
    loads = {entry["data"]: entry for entry in views.entries if entry["kind"] == "load"}
    since = recent_since(views, at)
    comparable = [(one, loads[one.data]) for one in loaded_by(views, at) if one.data and one.rows and not one.stale]
    for (_, load_before), (one, load) in pairwise(comparable):
        if not one.received_at or one.received_at < since:
            continue
        had, has = _columns_of(views.feed, load_before), _columns_of(views.feed, load)
        for these, others, verb in ((has, had, "appeared in"), (had, has, "vanished from")):
            if changed := [shown(column) for plain, column in these.items() if plain not in others]:
                yield Found(f"{some(changed)} {verb} {one.file}.", explain_command(views.name, one.delivery))


FINDING = LedgerFinding("columns", _find)
