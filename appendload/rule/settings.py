"""A feed's settings as the files in `views/` name them."""

from datetime import timedelta
from typing import Any

from appendload.config import DatabaseTable, Feed
from appendload.config.column import TIME_KINDS
from appendload.config.patterns import name_regex
from appendload.rule.engine import literal

LINEAGE = {
    "_received_at": "timestamptz",
    "_file": "varchar",
    "_row": "bigint",
    "_line": "bigint",
    "_delivery": "varchar",
}


def _is_snapshot(feed: Feed) -> str:
    if feed.rule.mode != "snapshot" and feed.rule.snapshots:
        return f"regexp_full_match(members.file, {literal(name_regex(feed.rule.snapshots))})"
    return str(feed.rule.mode == "snapshot").lower()


def _plus_max_window(feed: Feed) -> str | None:
    if isinstance(widest := feed.contract.widest_window, timedelta):
        return f" + to_seconds({int(widest.total_seconds())})"
    return None if widest is None else f" + {widest}::hugeint"


def settings_of(feed_name: str, feed: Feed) -> dict[str, Any]:
    return {
        "feed": feed_name,
        "contract": feed.contract.hash,
        "timing": feed.contract.timing,
        "from_table": isinstance(feed.source.location, DatabaseTable),
        "columns": list(feed.columns),
        "row": [*feed.columns, *LINEAGE, "_position"],
        "keyed": bool(feed.key),
        "key": feed.key or ("_file", "_row"),
        "order_by": feed.contract.order_by,
        "deleted_when": feed.rule.deleted_when,
        "scope": feed.rule.scope,
        "window": feed.rule.window,
        "window_is_time": bool(feed.rule.window and feed.columns[feed.rule.window].kind in TIME_KINDS),
        "by_snapshots": feed.rule.mode == "snapshot" or feed.rule.snapshots is not None,
        "by_windows": feed.rule.mode == "window",
        "is_snapshot": _is_snapshot(feed),
        "max_window": _plus_max_window(feed),
        "min_rows": feed.contract.min_rows,
        "cover_despite_rejects": feed.rule.cover_despite_rejects,
        # Delivery order and then row number, as one number: DuckDB ranks by one much faster than by two.
        "arrival": "_position * 100000000000 + _row",
        "all_keys_wanted": False,
        "few_covers": False,
        "as_of": None,
        "rows_unreadable": False,
    }
