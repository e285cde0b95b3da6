"""Records which paths make up a batch, so that half a snapshot never deletes the other half."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from appendload import hashes, times
from appendload.config import Feed
from appendload.ledger.entries import BatchEntry, name_of
from appendload.ledger.ledger import Ledger
from appendload.ledger.suppliers import copies_by_supplier, suppliers_of

Batch = tuple[str | None, datetime]  # Its supplier and its received_at.
BatchSizes = dict[Batch, int]


class SourcePath(NamedTuple):
    supplier: str | None
    source_key: str
    file: str


def _listed_before(ledger: Ledger, feed: Feed) -> list[tuple[SourcePath, str]]:
    """Each path in a batch entry, with that entry's timing."""
    parts = [
        (entry, source_key, file)
        for entry in ledger.of_kind("batch")
        for source_key, file in zip(entry["source_keys"], entry["paths"], strict=True)
    ]
    suppliers = suppliers_of(feed, [(entry.get("supplier"), source_key) for entry, source_key, _ in parts])
    return [
        (SourcePath(supplier, source_key, file), entry["timing"])
        for supplier, (entry, source_key, file) in zip(suppliers, parts, strict=True)
    ]


def record_batches(
    ledger: Ledger, feed: Feed, starting: Iterable[SourcePath], listed: Iterable[SourcePath] = ()
) -> BatchSizes:
    """Before work on `starting`, record each batch of several paths that has begun. Returns the batches' sizes."""
    if not any(own.contract.timed_by_path for own in feed.with_suppliers):
        return {}
    before = _listed_before(ledger, feed)
    begun = {*starting, *(path for path, _ in before)}
    known_times = {}  # Finding the time in a path is the slowest part of this.
    for supplier, copies in copies_by_supplier(ledger, feed).items():
        timing = feed.of(supplier).contract.timing
        for copy in copies:
            begun.add(path := SourcePath(supplier, copy["source_key"], copy["file"]))
            if copy["timing"] == timing and copy["received_at"]:
                known_times[path] = datetime.fromisoformat(copy["received_at"])
    recorded = {
        (path.supplier, path.file) for path, timing in before if timing == feed.of(path.supplier).contract.timing
    }

    batches: dict[Batch, dict[str, SourcePath]] = defaultdict(dict)
    for path in sorted({*begun, *listed}):
        contract = feed.of(path.supplier).contract
        if contract.timed_by_path and (
            moment := known_times.get(path) or contract.path_time(path.source_key, path.file)
        ):
            batches[path.supplier, moment][path.file] = path

    def record(batch: Batch) -> None:
        supplier, moment = batch
        entry = BatchEntry(
            kind="batch",
            received_at=times.iso(moment),
            timing=feed.of(supplier).contract.timing,
            paths=list(batches[batch]),
            source_keys=[path.source_key for path in batches[batch].values()],
        )
        if supplier:
            entry["supplier"] = supplier
        ledger.add(name_of(hashes.of_value(entry), "batch"), entry)

    due = (
        batch
        for batch, paths in batches.items()
        if len(paths) > 1
        and not begun.isdisjoint(paths.values())
        and not recorded.issuperset((batch[0], file) for file in paths)
    )
    for batch in due:
        record(batch)
    ledger.commit()
    # A part that was listed before the feed had suppliers may have another `_file` by the time it is copied.
    return {batch: len({path.source_key for path in paths.values()}) for batch, paths in batches.items()}
