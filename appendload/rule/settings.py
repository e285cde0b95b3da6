"""A feed's settings as the files in `views/` name them."""

from datetime import timedelta
from typing import Any

from appendload import hashes, times
from appendload.config import DEFAULT_SUPPLIER, Feed, Location, plain_name
from appendload.config.column import NUMBER_KINDS, TIME_KINDS
from appendload.config.patterns import SUPPLIER, WILDCARD, escaped, glob_regex, name_regex
from appendload.config.resend_names import RESEND_MARK

LINEAGE = {
    "_received_at": "timestamptz",
    "_file": "varchar",
    "_row": "bigint",
    "_line": "bigint",
    "_delivery": "varchar",
}

# Options that choose among forms of the same step. `Steps.given` changes them.
_PLAIN_FORM = {
    "all_keys_wanted": False,
    "few_covers": False,
    "as_of": None,
    "rows_unreadable": False,
    "has_removed_rows": False,
    "may_have_expired": False,
    "through_outranking_loads": None,
    # See `possible_holds`.
    **dict.fromkeys(["may_have_versions", "may_have_same_bytes", "may_overlap", "may_be_ahead", "may_have_gone"], True),
}


def _shift(sign: str, width: timedelta | int | None) -> str | None:
    """SQL that adds a width to a value of the window column, or takes it away."""
    if isinstance(width, timedelta):
        return f" {sign} to_seconds({int(width.total_seconds())})"
    return None if width is None else f" {sign} {width}::hugeint"


def _source_regexes(feed: Feed) -> list[tuple[str | None, str]]:
    """How to tell a supplier from a source key: its name, or None if the regex captures it, and the regex.

    A key does not show its bucket. So the feed's source comes first, and a supplier's own is used only if it starts
    with a folder that no other's does. Giving a file to the wrong supplier would cost rows.
    """
    found: list[tuple[str | None, str]] = []
    if isinstance(shared := feed.source.location, Location) and (regex := shared.key_regex):
        found.append((None if SUPPLIER.search(shared.url) else DEFAULT_SUPPLIER, regex))
    sources = {
        name: own.source.location
        for name, own in feed.suppliers.items()
        if own.has_own_source and isinstance(own.source.location, Location)
    }
    starts = {name: WILDCARD.split(name.join(SUPPLIER.split(location.path)))[0] for name, location in sources.items()}
    for name, location in sources.items():
        is_alone = not any(starts[name].startswith(start) for other, start in starts.items() if other != name and start)
        if is_alone and "/" in starts[name] and "${" not in location.path and (regex := location.key_regex):
            found.append((name, regex.replace("([^/]+?)", glob_regex(escaped(name))[4:])))
    return found


def about_suppliers(feed: Feed) -> dict[str, Any]:
    contracts = {name: own.contract for name, own in feed.suppliers.items()}
    return {
        "suppliers": feed.has_suppliers,
        "with_supplier_column": feed.has_suppliers,
        "default_supplier": DEFAULT_SUPPLIER,
        "source_regexes": _source_regexes(feed) if feed.has_suppliers else [],
        "renamed": {old: name for name, own in feed.suppliers.items() for old in own.formerly},
        "own_contracts": {name: own.hash for name, own in contracts.items() if own.hash != feed.contract.hash},
        "own_timings": {name: own.timing for name, own in contracts.items() if own.timing != feed.contract.timing},
        # `groups_of` sets these.
        "members": [],
        "non_members": [],
    }


def _snapshots_regex(feed: Feed) -> str | None:
    """The glob may leave out a supplier's folder, so it goes on working when a feed gains suppliers."""
    if not feed.rule.snapshots or feed.rule.mode == "snapshot":
        return None
    return ("(?:[^/]*/)?" if feed.has_suppliers else "") + name_regex(feed.rule.snapshots)


def _needs_kept(feed: Feed) -> list[list[str]]:
    """What a load must have been thinned for, to fit this rule. Each item has its name first, then any older names.

    A key that has lost columns fits, as its winners are among the old ones. So does a scope that has.
    """
    rule, order_by = feed.rule, feed.contract.order_by
    roles = [
        *(("key", column) for column in feed.key),
        *((f"order_by {place}", column) for place, column in enumerate(order_by, 1)),
        *(("scope", column) for column in rule.scope),
        *(("window", column) for column in filter(None, [rule.window])),
    ]
    taken = set(map(plain_name, feed.columns))
    needs = [[f"{len(order_by)} in order_by" if feed.key else "no key"]]
    for role, column in roles:
        older = sorted(set(map(plain_name, feed.columns[column].aliases)) - taken)
        needs.append([f"{role} {spelling}" for spelling in (plain_name(column), *older)])
    return needs


def _hold(feed: Feed) -> dict[str, Any]:
    """A database table has no file names, dates or copies to doubt, so only its size is judged."""
    hold = feed.rule.hold
    given = hold.model_dump() | {"is_off": hold.is_off, "shrink": feed.rule.hold_shrink or hold.shrink}
    given["own_shrink"] = hold.shrink  # For all but snapshots.
    if hold.ahead not in (None, "off"):
        given["ahead"] = times.duration(str(hold.ahead)) / timedelta(days=1)
    if hold.overlap != "off":
        given["overlap"] = float((hold.overlap or ("50%" if feed.key else "10%"))[:-1])
    return given | (
        dict.fromkeys(["ahead", "old_files", "overlap", "rewrites"], "off") if feed.source.is_database else {}
    )


def settings_of(feed_name: str, feed: Feed) -> dict[str, Any]:
    contract, rule, span = feed.contract, feed.rule, feed.rule.window_span
    return {
        **rule.model_dump(),
        **_PLAIN_FORM,
        **about_suppliers(feed),
        "feed": feed_name,
        "contract": contract.hash,
        "timing": contract.timing,
        "from_table": feed.source.is_database,
        "columns": list(feed.columns),
        "row": [*feed.columns, *LINEAGE, *feed.supplier_column, "_position"],
        "type_of": {column: declared.sql_type for column, declared in feed.columns.items()}
        | LINEAGE
        | {"_supplier": "varchar"},
        "needs_kept": _needs_kept(feed),
        "status_rule": hashes.of_value([rule.revision, rule.when_removed], 8),
        "keyed": bool(feed.key),
        "key": feed.row_key,
        "order_by": contract.order_by,
        "duplicate_keys": contract.duplicate_keys,
        "min_rows": contract.min_rows,
        "max_window": _shift("+", contract.widest_window),
        "window_span": _shift("-", times.duration(span) if isinstance(span, str) else span),
        "hold": _hold(feed),
        "may_fall": not rule.hold.is_off or bool(rule.hold_shrink),
        "resend_mark": RESEND_MARK.pattern,
        "supplier_column": list(feed.supplier_column),
        "window_is_measured": bool(rule.window and feed.columns[rule.window].kind in (*TIME_KINDS, *NUMBER_KINDS)),
        "window_is_time": bool(rule.window and feed.columns[rule.window].kind in TIME_KINDS),
        "window_is_nullable": bool(rule.window and contract.nullable(rule.window)),
        "may_be_covered": rule.covers,
        "by_snapshots": rule.has_snapshots,
        "snapshots_regex": _snapshots_regex(feed),
        # Delivery order and then row number, as one number: DuckDB ranks by one much faster than by two.
        "arrival": "_position * 100000000000 + _row",
    }


def row_settings(feed: Feed) -> list[object]:
    """All that decides which rows a ledger gives."""
    settings: list[object] = [feed.contract.hash, list(feed.columns), feed.rule.settings]
    if feed.has_suppliers:
        settings += [about_suppliers(feed), {name: row_settings(own) for name, own in feed.suppliers.items()}]
    return settings
