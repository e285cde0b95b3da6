"""Lays a supplier's own settings over those of its feed."""

from typing import Any

from appendload.config.patterns import SUPPLIER
from appendload.config.source import is_database
from appendload.text import shown, suggestion

DEFAULT_SUPPLIER = "default"
"""The supplier of a file for which neither its path nor its source names one."""

_MERGED_BY_NAME = ("read", "expect", "hold", "checks")
_ONLY_FOR_WINDOWS = ("window", "max_window", "window_span")
# For any other setting, `false` takes back what the feed has set.
_BOOLEANS = (
    "cover_despite_rejects",
    "header",
    "multiline",
    "require_final_newline",
    "nullable",
    "optional",
    "truncate",
)


def url_of(source: Any) -> str:
    """Of a `source` setting as the config has it."""
    url = source.get("url") if isinstance(source, dict) else getattr(source, "url", source)
    return url if isinstance(url, str) else ""


def names_suppliers(source: Any) -> bool:
    return bool(SUPPLIER.search(url_of(source)))


def with_overrides(feed: dict[str, Any], name: str, own: Any) -> dict[str, Any]:
    """All of one supplier's settings. Raises `ValueError` if it sets what belongs to the feed."""
    place = f"suppliers.{name}"
    if not name or "/" in name or not name.isprintable():
        raise ValueError(f"supplier {shown(name)} needs a name that could be a folder's")
    if not isinstance(own, dict) or not isinstance(own.get("columns", {}), dict):
        raise ValueError(f"{place} and its columns must be tables")
    if fixed := {"key", "keep", "suppliers"} & own.keys():
        raise ValueError(f"{place} sets {min(fixed)}, which belongs to the feed")
    if is_database(own.get("source")) or is_database(feed.get("source")):
        raise ValueError("suppliers send files. Give a database table a feed of its own")
    if "source" not in own and not names_suppliers(feed.get("source")) and name != DEFAULT_SUPPLIER:
        raise ValueError(f"{place} needs a source of its own, since the feed's source has no {{supplier}}")

    merged = _overridden({name: value for name, value in feed.items() if name != "suppliers"}, own)
    for table in _MERGED_BY_NAME:
        if isinstance(feed.get(table), dict) and isinstance(own.get(table), dict):
            merged[table] = _overridden(feed[table], own[table])
    if isinstance(own.get("source"), dict) and "url" not in own["source"]:  # The same place, with other credentials.
        inherited = feed["source"] if isinstance(feed.get("source"), dict) else {"url": feed.get("source")}
        merged["source"] = inherited | own["source"]
    if isinstance(feed.get("columns"), dict):
        merged["columns"] = feed["columns"] | {
            column: _column(place, column, feed["columns"], settings)
            for column, settings in own.get("columns", {}).items()
        }
    unfit = _unfit_for_mode(merged) if "mode" in own or "snapshots" in own else set()
    return {name: value for name, value in merged.items() if name in own or name not in unfit}


def _overridden(inherited: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in (inherited | own).items() if own.get(name) is not False or name in _BOOLEANS}


def _column(place: str, name: str, declared: dict[str, Any], own: Any) -> Any:
    if name not in declared:
        raise ValueError(f"{place} has a column {shown(name)} that the feed lacks. {suggestion(name, declared)}")
    inherited, own = ({"type": given} if isinstance(given, str) else given for given in (declared[name], own))
    if not isinstance(inherited, dict) or not isinstance(own, dict):
        return own
    # A column is either read from the file or worked out.
    unfit = ("aliases", "optional") if own.get("expr") else ("expr",) if "aliases" in own else ()
    return _overridden({setting: value for setting, value in inherited.items() if setting not in unfit}, own)


def _unfit_for_mode(settings: dict[str, Any]) -> set[str]:
    """The feed's settings that mean nothing in this supplier's mode."""
    mode = settings.get("mode", "upsert")
    has_snapshots = mode == "snapshot" or "snapshots" in settings
    unfit = set() if mode == "window" else set(_ONLY_FOR_WINDOWS)
    unfit.add("order_by" if has_snapshots or mode == "window" else "scope")
    return unfit if has_snapshots else unfit | {"hold_shrink"}
