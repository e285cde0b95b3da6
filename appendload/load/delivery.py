"""Loads one delivery from its raw copy, and records the outcome."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, cast

from appendload import times
from appendload.config import Contract, Feed
from appendload.ledger import DeliveryEntry, Ledger, OutcomeEntry
from appendload.ledger.batches import BatchSizes
from appendload.ledger.entries import FailureEntry, LoadEntry, OutcomeFacts
from appendload.ledger.erasures import erasures_in
from appendload.load.pipeline import Converted, Lineage, Pipeline
from appendload.load.watermark import highest_watermark
from appendload.store.lake import Damaged
from appendload.text import counted, printable

if TYPE_CHECKING:
    from appendload.redact.admit import Admitted, Erasures

# Each load records it. Raise it when some files would be read differently, so that `verify --rebuild` can say why.
READER = 2


def lineage_of(contract: Contract, copied: DeliveryEntry, supplier: str | None) -> Lineage:
    modified = datetime.fromisoformat(copied["modified_at"])
    received_at = contract.time_of(copied["source_key"], copied["file"], modified)
    return Lineage(copied["delivery"], copied["file"], received_at, supplier)


def erasures_of(ledger: Ledger, feed: Feed, record: bool = True) -> "Erasures | None":
    """None for a feed that has none, which then pays nothing."""
    if not erasures_in(ledger):
        return None
    from appendload.redact.admit import Erasures

    return Erasures(ledger, feed, record)


def _raw_copy(ledger: Ledger, copied: DeliveryEntry, scratch: Path) -> Path | None:
    """None if it has been dropped. An `erase` or `expire` may have replaced it since the ledger was listed."""
    key = ledger.as_it_stands(copied)["raw"]
    try:
        return ledger.lake.fetch(key, scratch) if key else None
    except Damaged:
        now = Ledger(ledger.lake, ledger.feed_name)
        if now.delivery(copied["delivery"])["raw"] == key:
            raise
        return _raw_copy(now, now.delivery(copied["delivery"]), scratch)


def _convert(
    pipeline: Pipeline, raw: Path | None, unreadable: str | None, lineage: Lineage, scratch: Path
) -> Converted:
    result = pipeline.convert(raw, lineage, scratch) if raw else Converted()
    if result.erased_rows:
        result.notes.warn(f"{counted(result.erased_rows, 'row')} left out, because of an erasure.")
    if result.error or (raw and not unreadable):
        return result
    if unreadable:
        why = f"it may hold erased records, and they cannot be taken out: {unreadable}"
    else:
        why = "it has no raw copy: that has expired, or was dropped because of an erasure."
    advice = "Ask the supplier for a corrected file, or retract this one. Nothing was loaded from it."
    return Converted(error=printable(f"{lineage.file}: {why} {advice}"))


def load_delivery(
    ledger: Ledger,
    feed: Feed,
    pipeline: Pipeline,
    copied: DeliveryEntry,
    scratch: Path,
    *,
    supplier: str | None,
    raw: Path | None = None,
    last_load: int = 0,
    batch_sizes: BatchSizes | None = None,
    erasures: "Erasures | None" = None,
    admitted: "Admitted | None" = None,
) -> OutcomeEntry:
    """Returns the load or failure entry.

    `raw` has the delivery's bytes, if they are on this machine already. `admitted` has them with `erasures` applied.
    """
    lake, delivery, contract = ledger.lake, copied["delivery"], pipeline.contract
    lineage = lineage_of(contract, copied, supplier)
    received_at = lineage.received_at
    raw = admitted.path if admitted else raw or _raw_copy(ledger, copied, scratch)
    applied = admitted.erasures if admitted else len(erasures.entries) if erasures else 0
    if erasures and raw and not admitted:
        admitted = erasures.admit(pipeline, raw, lineage, copied["source_key"], scratch)
        # If the stored copy still has erased records, 0 makes a sweep look at it.
        raw, applied = admitted.path, 0 if admitted.is_rewritten else admitted.erasures
    result = _convert(pipeline, raw, admitted.unreadable if admitted else None, lineage, scratch)

    ledger.record_contract(contract)
    rejects = (
        lake.put(f"{ledger.feed_folder}/rejects/{delivery}", ".parquet", result.rejects) if result.rejects else None
    )
    facts = OutcomeFacts(
        delivery=delivery,
        contract=contract.hash,
        timing=contract.timing,
        received_at=times.iso(received_at) if received_at else None,
        rejected_rows=result.rejected_rows,
        rejects=rejects,
        warnings=result.notes.warnings,
        detected=result.notes.detected,
    )
    if supplier:
        facts["supplier"] = supplier
    if applied:
        facts["erasures"] = applied
    if not result.data or not received_at:
        failure = cast(FailureEntry, {"kind": "failure", **facts, "error": str(result.error)})
        if last_load:
            failure["after_load"] = last_load
        return ledger.record_failure(failure)

    stem = f"{ledger.feed_folder}/data/received_at={received_at.astimezone(UTC).date()}/{delivery}-{contract.hash}"
    load: LoadEntry = {
        "kind": "load",
        **facts,  # type: ignore[typeddict-item]  # mypy wants the optional keys of an entry in `facts` too.
        "number": last_load + 1,
        "data": lake.put(stem, ".parquet", result.data),
        "rows": result.rows,
        "reader": READER,
        "parts": (batch_sizes or {}).get((supplier, received_at), 1),
    }
    if result.erased_rows:
        load["stored_rows"] = result.rows - result.erased_rows
        load["spans"] = lake.put(stem, ".parquet", result.spans) if result.spans else None
    if (column := feed.source.watermark) and copied.get("stream") == feed.stream:
        load["highest"] = highest_watermark(result.data, column, copied["low"], copied["ceiling"], result.notes)
        load["warnings"] = result.notes.warnings
    return ledger.record_load(load, last_load)
