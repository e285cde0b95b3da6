"""Leaves out of the SQL those holds that a ledger could not possibly meet.

DuckDB takes longer to plan them than to read most ledgers. Each test here is only a precondition, and decides nothing.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from appendload.config.resend_names import RESEND_MARK
from appendload.rule import Steps


def _has_repeats(values: Iterable[object]) -> bool:
    listed = list(values)
    return len(set(listed)) < len(listed)


def possible_holds(steps: Steps, entries: Sequence[Mapping[str, Any]]) -> dict[str, bool]:
    """For `Steps.given`."""
    rule, hold = steps.feed.rule, steps.feed.rule.hold
    copies = {entry["delivery"]: entry for entry in entries if entry["kind"] == "delivery"}
    loads = [entry for entry in entries if entry["kind"] == "load" and entry["delivery"] in copies]
    has_own_limit = bool(rule.hold_shrink) or bool({hold.shrink, hold.deletes} - {None, "off"})
    is_large = sum(load["rows"] + load["rejected_rows"] for load in loads) >= hold.min_rows
    has_same_bytes = _has_repeats(copy.get("sha256") for copy in copies.values())
    sketched = {load["delivery"]: load["received_at"] for load in loads if load.get("sketch")}
    may_share_keys = _has_repeats(sketched.values()) or any(
        RESEND_MARK.search(copy["file"]) for copy in copies.values()
    )
    return {
        "may_fall": steps.values["may_fall"] and len(loads) > 1 and (has_own_limit or is_large),
        "may_have_versions": bool(rule.revision) or _has_repeats(_name(copy) for copy in copies.values()),
        "may_have_same_bytes": has_same_bytes,
        "may_overlap": len(sketched) > 1 and may_share_keys if steps.feed.key else len(sketched) > 1 or has_same_bytes,
        "may_be_ahead": any(load["received_at"] > copies[load["delivery"]]["modified_at"] for load in loads),
        "may_have_gone": any(entry["kind"] == "removed" for entry in entries),
    }


def _name(copy: Mapping[str, Any]) -> str:
    """Without its folders, which change when a feed gains suppliers."""
    return str(copy["file"]).rpartition("/")[2]
