"""Objects that `erase` or `expire` has replaced.

An entry goes on naming the old key, and a rewrite says what is there now. `views/core/rewritten_ledger.sql` applies it.
"""

from collections.abc import Iterable
from typing import cast

from appendload import hashes
from appendload.ledger.entries import FIELDS, Entry, RewriteEntry, name_of, objects_named_by
from appendload.ledger.entry_table import as_table
from appendload.rule import scratch_cursor
from appendload.rule.steps import select_without_feed

_LOAD_ID = 29  # CONTRACT-HASH, as in the macro `load_id`.
_REWRITTEN = ("raw", "data", "rejects", "spans", "stored_rows", "expired", "load_id")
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


def with_rewrites(entries: list[Entry], rewrites: Rewrites) -> list[Entry]:
    """Each with the objects that stand for its own today. A raw copy that has been dropped is ""."""
    keys_at = {
        place: keys
        for place, entry in enumerate(entries if rewrites else ())
        if (keys := rewrites.keys() & objects_named_by(entry).values())
    }
    if not keys_at:
        return entries
    asked = [{**entries[place], "number": place} for place in keys_at]
    rewritten = select_without_feed("rewritten_ledger", "_entries", field_names=list(FIELDS))
    with scratch_cursor() as db:
        db.register("_entries", as_table([*asked, *(rewrites[key] for keys in keys_at.values() for key in keys)]))
        rows = db.execute(
            f"select number, {', '.join(_REWRITTEN)} from ({rewritten}) where kind <> 'rewrite'"
        ).fetchall()
    standing = list(entries)
    for place, *values in rows:
        changes = {
            field: value for field, value in zip(_REWRITTEN, values, strict=True) if value != entries[place].get(field)
        }
        standing[place] = cast(Entry, {**entries[place], **changes})
    return standing


def objects_in_use(entries: list[Entry]) -> set[str]:
    """Given the entries as they are stored."""
    return {key for entry in with_rewrites(entries, last_rewrites(entries)) for key in objects_named_by(entry).values()}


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
