"""Records which paths make up a batch, so that half a snapshot never deletes the other half."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from appendload import hashes, times
from appendload.config import Feed
from appendload.ledger.entries import BatchEntry, name_of
from appendload.ledger.ledger import Ledger
from appendload.parallel import each

SourcePath = tuple[str, str]  # The full key, and `_file`.


def record_batches(
    ledger: Ledger, feed: Feed, starting: Iterable[SourcePath], listed: Iterable[SourcePath] = ()
) -> dict[datetime, int]:
    """Before work on `starting`, record each batch of several paths that has begun. Returns the batches' sizes."""
    if not feed.contract.timed_by_path:
        return {}
    begun = {*starting, *((entry["source_key"], entry["file"]) for entry in ledger.of_kind("delivery"))}
    recorded: set[str] = set()
    for entry in ledger.of_kind("batch"):
        begun.update(zip(entry["source_keys"], entry["paths"], strict=True))
        if entry["timing"] == feed.contract.timing:
            recorded.update(entry["paths"])

    batches: dict[datetime, dict[str, str]] = defaultdict(dict)
    for source_key, file in sorted({*begun, *listed}):
        if moment := feed.contract.path_time(source_key, file):
            batches[moment][file] = source_key

    def record(moment: datetime) -> None:
        entry = BatchEntry(
            kind="batch",
            received_at=times.iso(moment),
            timing=feed.contract.timing,
            paths=list(batches[moment]),
            source_keys=list(batches[moment].values()),
        )
        ledger.append(name_of(hashes.of_value(entry), "batch"), entry)

    due = (
        moment
        for moment, paths in batches.items()
        if len(paths) > 1 and not recorded.issuperset(paths) and any((key, f) in begun for f, key in paths.items())
    )
    list(each(record, due, 8))
    return {moment: len(paths) for moment, paths in batches.items()}
