"""Each feed at a glance, and what needs attention."""

import shlex
from collections import Counter
from typing import Any

from appendload import times
from appendload.config import DatabaseTable
from appendload.downstream.tables import table_states
from appendload.ledger import Delivery
from appendload.ledger.watermarks import CHANGES, Extractions, Scale
from appendload.query import Session
from appendload.query.session import view_problems

STATUSES = ("loaded", "failed", "pending", "superseded", "repeat", "retracted")


def mend(feed: str, one: Delivery, from_table: bool) -> str:
    """The command to run once the file or the config has been put right."""
    if from_table and not one.stale:
        return f"appendload run {feed}" + ("" if one.file.startswith(CHANGES) else " --full")
    only = f"--only={shlex.quote(''.join(f'[{c}]' if c in '*?[' else c for c in one.file))}"
    return f"appendload {'reprocess' if one.stale else 'run'} {feed}" + (f" {only}" if one.file.isprintable() else "")


def feed_status(session: Session, name: str) -> dict[str, Any]:
    views = session.feed(name)
    counts = Counter(one.status for one in views.deliveries)
    newest = views.loaded[-1].received_at if views.loaded else None
    feed, from_table = views.feed, isinstance(views.feed.source.location, DatabaseTable)
    mark = Extractions(feed, views.entries, views.deliveries).mark if feed.source.watermark else None
    return {
        "feed": name,
        "mode": "snapshot" if from_table and not feed.source.watermark else feed.rule.mode,
        "mark": None if mark is None else Scale(feed).shown(mark),
        **{status: counts[status] for status in STATUSES},
        "stale": sum(one.stale for one in views.deliveries),
        "rows": sum(one.rows or 0 for one in views.loaded),
        "rejected_rows": sum(one.rejected_rows or 0 for one in views.loaded),
        "newest": newest and times.iso(newest),
        "held_back": views.state.newest_held_back(),
        "failures": [
            {"file": one.file, "delivery": one.delivery, "error": one.error, "command": mend(name, one, from_table)}
            | {"rejected_rows": one.rejected_rows if one.status == "failed" else None}
            for one in views.deliveries
            if one.status == "failed" or (one.stale and one.error)
        ],
    }


def status(session: Session, feeds: list[str]) -> dict[str, Any]:
    found = [feed_status(session, name) for name in feeds]
    return {"feeds": found, "tables": table_states(session), "broken_views": view_problems(session.config)}
