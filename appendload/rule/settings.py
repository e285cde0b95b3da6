"""A feed's settings as the files in `views/` name them."""

from datetime import timedelta
from typing import Any

from appendload.config import Feed, Table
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
    if feed.mode != "snapshot" and feed.snapshots:
        return f"regexp_full_match(members.file, {literal(name_regex(feed.snapshots))})"
    return str(feed.mode == "snapshot").lower()


def _plus_max_window(feed: Feed) -> str | None:
    if isinstance(widest := feed.widest_window, timedelta):
        return f" + to_seconds({int(widest.total_seconds())})"
    return None if widest is None else f" + {widest}::hugeint"


def settings_of(feed_name: str, feed: Feed) -> dict[str, Any]:
    return {
        "feed": feed_name,
        "contract": feed.contract,
        "timing": feed.timing,
        "from_table": isinstance(feed.source, Table),
        "columns": list(feed.columns),
        "row": [*feed.columns, *LINEAGE, "_position"],
        "keyed": bool(feed.key),
        "key": feed.key or ("_file", "_row"),
        "order_by": feed.order_by,
        "deleted_when": feed.deleted_when,
        "scope": feed.scope,
        "window": feed.window,
        "window_is_time": bool(feed.window and feed.columns[feed.window].kind in TIME_KINDS),
        "by_snapshots": feed.mode == "snapshot" or feed.snapshots is not None,
        "by_windows": feed.mode == "window",
        "is_snapshot": _is_snapshot(feed),
        "max_window": _plus_max_window(feed),
        "min_rows": feed.min_rows,
        "cover_despite_rejects": feed.cover_despite_rejects,
        # Delivery order and then row number, as one number: DuckDB ranks by one much faster than by two.
        "arrival": "_position * 100000000000 + _row",
        "all_keys_wanted": False,
        "few_covers": False,
        "as_of": None,
        "rows_unreadable": False,
    }
