"""Compares relations by a sum of their rows' hashes, which takes no account of order."""

import duckdb

from appendload.query.feed_views import FeedViews
from appendload.query.shortcut import shortcut


def fingerprint(db: duckdb.DuckDBPyConnection, query: str) -> tuple[int, str]:
    """The count of rows, and their hash. It can be compared only with one from the same version of DuckDB."""
    [(rows, total)] = db.execute(f"select count(*), sum(hash(*columns(*))) from ({query})").fetchall()
    return rows, f"{(total or 0) % 2**64:016x}"


def checkpoint_agrees(views: FeedViews) -> bool:
    """Covered winners and tombstones are compared too, since they decide what a late file can change."""
    plain = views.state.steps.bind(loaded_rows=views.rows_of(views.loaded))
    loads = views.candidates.loads
    pairs = [
        (shortcut(views).select("current"), plain.select("current")),
        (
            shortcut(views, keep_covered=True).select("winners"),
            plain.bind(loaded_rows=views.rows_of(loads)).given(all_keys_wanted=True).select("winners"),
        ),
    ]
    if views.feed.rule.scope or views.feed.rule.window:
        counting = "select * from ({}) where _delivery in (select delivery from {} where status = 'loaded')"
        pairs.append((counting.format(views.spans, views.table("statuses")), plain.select("spans")))
    return all(fingerprint(views.db, quick) == fingerprint(views.db, slow) for quick, slow in pairs)
