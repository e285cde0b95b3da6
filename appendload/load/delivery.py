"""Loads one delivery from its raw copy, and records the outcome."""

from datetime import UTC, datetime
from pathlib import Path
from typing import cast

from appendload import times
from appendload.config import Contract, Feed
from appendload.ledger import DeliveryEntry, Ledger, OutcomeEntry
from appendload.ledger.batches import BatchSizes
from appendload.ledger.entries import FailureEntry, LoadEntry, OutcomeFacts
from appendload.load.pipeline import Lineage, Pipeline
from appendload.load.watermark import highest_watermark

# Each load records it. Raise it when some files would be read differently, so that `verify --rebuild` can say why.
READER = 2


def lineage_of(contract: Contract, copied: DeliveryEntry, supplier: str | None) -> Lineage:
    modified = datetime.fromisoformat(copied["modified_at"])
    received_at = contract.time_of(copied["source_key"], copied["file"], modified)
    return Lineage(copied["delivery"], copied["file"], received_at, supplier)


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
) -> OutcomeEntry:
    """Returns the load or failure entry. `raw` has the delivery's bytes, if they are on this machine already."""
    lake, delivery, contract = ledger.lake, copied["delivery"], pipeline.contract
    lineage = lineage_of(contract, copied, supplier)
    received_at = lineage.received_at
    result = pipeline.convert(raw or lake.fetch(copied["raw"], scratch), lineage, scratch)

    ledger.record_contract(contract)
    rejects = lake.put(f"{ledger.feed_name}/rejects/{delivery}", ".parquet", result.rejects) if result.rejects else None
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
    if not result.data or not received_at:
        failure = cast(FailureEntry, {"kind": "failure", **facts, "error": str(result.error)})
        if last_load:
            failure["after_load"] = last_load
        return ledger.record_failure(failure)

    stem = f"{ledger.feed_name}/data/received_at={received_at.astimezone(UTC).date()}/{delivery}-{contract.hash}"
    load: LoadEntry = {
        "kind": "load",
        **facts,  # type: ignore[typeddict-item]  # mypy wants the optional keys of an entry in `facts` too.
        "number": last_load + 1,
        "data": lake.put(stem, ".parquet", result.data),
        "rows": result.rows,
        "reader": READER,
        "parts": (batch_sizes or {}).get((supplier, received_at), 1),
    }
    if (column := feed.source.watermark) and copied.get("stream") == feed.stream:
        load["highest"] = highest_watermark(result.data, column, copied["low"], copied["ceiling"], result.notes)
        load["warnings"] = result.notes.warnings
    return ledger.record_load(load, last_load)
