"""A feed's settings as the files in `views/` name them."""

from datetime import timedelta
from typing import Any

from appendload.config import Feed
from appendload.config.column import TIME_KINDS
from appendload.config.patterns import name_regex

LINEAGE = {
    "_received_at": "timestamptz",
    "_file": "varchar",
    "_row": "bigint",
    "_line": "bigint",
    "_delivery": "varchar",
}

# Options that choose among forms of the same step. `Steps.given` changes them.
_PLAIN_FORM = {"all_keys_wanted": False, "few_covers": False, "as_of": None, "rows_unreadable": False}


def _plus(width: timedelta | int | None) -> str | None:
    """SQL that adds a width to a value of the window column."""
    if isinstance(width, timedelta):
        return f" + to_seconds({int(width.total_seconds())})"
    return None if width is None else f" + {width}::hugeint"


def settings_of(feed_name: str, feed: Feed) -> dict[str, Any]:
    contract, rule = feed.contract, feed.rule
    return {
        **rule.model_dump(),
        **_PLAIN_FORM,
        "feed": feed_name,
        "contract": contract.hash,
        "timing": contract.timing,
        "from_table": feed.source.is_database,
        "columns": list(feed.columns),
        "row": [*feed.columns, *LINEAGE, "_position"],
        "keyed": bool(feed.key),
        "key": feed.row_key,
        "order_by": contract.order_by,
        "duplicate_keys": contract.duplicate_keys,
        "min_rows": contract.min_rows,
        "max_window": _plus(contract.widest_window),
        "window_is_time": bool(rule.window and feed.columns[rule.window].kind in TIME_KINDS),
        "window_is_nullable": bool(rule.window and contract.nullable(rule.window)),
        "may_be_covered": rule.covers,
        "by_snapshots": rule.has_snapshots,
        "snapshots_regex": name_regex(rule.snapshots) if rule.snapshots and rule.mode != "snapshot" else None,
        # Delivery order and then row number, as one number: DuckDB ranks by one much faster than by two.
        "arrival": "_position * 100000000000 + _row",
    }
