"""Objects that `erase` or `expire` has replaced.

An entry goes on naming the old key, and a rewrite says what is there now.
`views/view_file/rewritten_ledger.sql` does the same as `with_rewrites` for readers that have no Python.
"""

from collections.abc import Iterable
from typing import cast

from appendload import hashes
from appendload.ledger.entries import Entry, RewriteEntry, name_of, objects_named_by

_LOAD_ID = 29  # CONTRACT-HASH, as in the macro `load_id`.
Rewrites = dict[str, RewriteEntry]
"""The last rewrite of each key."""


def rewrite_name(key: str, number: int) -> str:
    return name_of(hashes.of_value(key, 20), "rewrite", number)


def last_rewrites(entries: Iterable[Entry]) -> Rewrites:
    found = [entry for entry in entries if entry["kind"] == "rewrite"]
    return {entry["replaces"]: entry for entry in sorted(found, key=lambda entry: entry["number"])}


def load_id_of(load: Entry) -> str:
    """It stays the same when the load's data is replaced."""
    return str(load.get("load_id") or str(load.get("data")).removesuffix(".parquet")[-_LOAD_ID:])


def with_rewrites(entry: Entry, rewrites: Rewrites) -> Entry:
    """The entry with the objects that stand for its own today. A raw copy that has been dropped is ""."""
    changes: dict[str, object] = {}
    for part, key in objects_named_by(entry).items() if rewrites else ():
        if not (rewrite := rewrites.get(key)):
            continue
        changes[part] = rewrite["object"] or ("" if part == "raw" else None)
        if part == "data":
            changes |= {"stored_rows": rewrite["stored_rows"], "spans": rewrite["spans"]}
            changes["load_id"] = load_id_of(entry)
            if rewrite["expired"]:
                changes["expired"] = True
    return cast(Entry, {**entry, **changes}) if changes else entry


def objects_in_use(entries: list[Entry]) -> set[str]:
    """Given the entries as they are stored."""
    rewrites = last_rewrites(entries)
    return {key for entry in entries for key in objects_named_by(with_rewrites(entry, rewrites)).values()}


def replaced_objects(entries: list[Entry]) -> set[str]:
    """Those that are to be removed. Objects are named for their content, so a later load may use such a key again."""
    last, found = last_rewrites(entries), set[str | None]()
    for entry in entries:
        if entry["kind"] == "rewrite":
            found.add(entry["replaces"])
            if entry != last[entry["replaces"]]:
                found |= {entry["object"], entry["spans"]}
        elif entry["kind"] == "load" and entry["data"] in last:
            found.add(entry.get("spans"))
    # What stands in for a leftover stays, in case its loader has yet to write the entry.
    waiting = {key for entry in last.values() for key in (entry["object"], entry["spans"]) if key not in last}
    return set(filter(None, found - waiting)) - objects_in_use(entries)
