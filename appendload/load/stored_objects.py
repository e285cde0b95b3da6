"""A feed's stored objects, and the one way in which they are replaced: the new object, then the entry."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, cast

import pyarrow.parquet as pq

from appendload.ledger import DeliveryEntry, Ledger, OutcomeEntry
from appendload.ledger.entries import RewriteEntry, Thinning, objects_named_by
from appendload.ledger.rewrites import last_rewrites, rewrite_name, with_rewrites
from appendload.load.rejects import REJECTS_SCHEMA
from appendload.store.removal import remove

Part = Literal["raw", "data", "rejects"]


class Overtaken(Exception):
    """Another `erase` or `expire` replaced the object first. List the ledger again, and go on from there."""


@dataclass(frozen=True)
class FeedObject:
    part: Part
    named: str
    """The key in its entry."""
    key: str
    """What stands for that today."""
    last_rewrite: int = 0
    entry: DeliveryEntry | OutcomeEntry | None = None
    """With its rewrites applied. None for a leftover."""

    @property
    def spans(self) -> str | None:
        """For data: the object that says what its removed rows covered."""
        return self.entry.get("spans") if self.entry and self.entry["kind"] == "load" else None


def objects_by_delivery(ledger: Ledger) -> dict[str, list[FeedObject]]:
    """Those of every entry, whether or not it serves. One that has been dropped is left out."""
    entries = list(ledger.named_entries().values())
    rewrites, found = last_rewrites(entries), dict[str, dict[str, FeedObject]]()
    for stored, standing in zip(entries, with_rewrites(entries, rewrites), strict=True):
        entry = cast(DeliveryEntry | OutcomeEntry, standing)
        for part, named in objects_named_by(stored).items():
            if part != "spans" and (key := objects_named_by(entry).get(part)):
                number = rewrites[named]["number"] if named in rewrites else 0
                found.setdefault(entry["delivery"], {})[named] = FeedObject(cast(Part, part), named, key, number, entry)
    return {delivery: list(objects.values()) for delivery, objects in found.items()}


def replace(
    ledger: Ledger,
    old: FeedObject,
    new: Path | None,
    cause: Literal["erase", "expire"],
    *,
    extension: str = ".parquet",
    stored_rows: int | None = None,
    spans: Path | None = None,
    thinning: Thinning | None = None,
) -> RewriteEntry:
    """Record that `new` stands for `old`, or that nothing does. The old object is removed later. Raises `Overtaken`.

    Data is never dropped, only emptied. It needs `stored_rows`, and `spans` must have the rows of `old.spans` too.
    """
    lake, stem = ledger.lake, old.key.rpartition("-")[0]
    if old.part == "rejects" and not new:
        _keep_rejects_folder(ledger)
    entry = RewriteEntry(
        kind="rewrite",
        replaces=old.named,
        number=old.last_rewrite + 1,
        cause=cause,
        object=lake.put(stem, extension, new) if new else None,
        stored_rows=stored_rows,
        spans=lake.put(stem, ".parquet", spans) if spans else None,
        expired=cause == "expire" or bool(old.entry and old.entry.get("expired")),
    )
    entry.update(cast(RewriteEntry, thinning or {}))
    written = ledger.append(rewrite_name(old.named, entry["number"]), entry)
    if (written["object"], written["spans"]) != (entry["object"], entry["spans"]):
        # What `expire` wrote may have rows that the other has just erased, and no sweep would come for them.
        ours = {entry["object"], entry["spans"]} - {written["object"], written["spans"]}
        for key in filter(None, ours) if (cause, written["cause"]) == ("expire", "erase") else ():
            remove(lake, lake.store.list(key, versions=True))
        raise Overtaken(old.key)
    return written


def raise_if_overtaken(ledger: Ledger, stored: FeedObject) -> None:
    """For an object that cannot be found."""
    if Ledger(ledger.lake, ledger.feed_name).has(rewrite_name(stored.named, stored.last_rewrite + 1)):
        raise Overtaken(stored.key)


def _keep_rejects_folder(ledger: Ledger) -> None:
    """To a view file in DuckDB 1.x, a glob that matches nothing is an error."""
    stem = f"{ledger.feed_folder}/rejects/none"
    if not ledger.lake.store.list(stem):
        with ledger.lake.scratch() as scratch:
            pq.write_table(REJECTS_SCHEMA.empty_table(), scratch / "empty")
            ledger.lake.put(stem, ".parquet", scratch / "empty")
