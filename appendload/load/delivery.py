"""Loads one delivery from its raw copy, and records the outcome."""

from datetime import UTC, datetime
from pathlib import Path

from appendload import times
from appendload.config import Contract, Feed
from appendload.ledger import Entry, Ledger
from appendload.load.highest import highest
from appendload.load.pipeline import Lineage, Pipeline


def lineage_of(contract: Contract, copied: Entry) -> Lineage:
    modified = datetime.fromisoformat(copied["modified_at"])
    return Lineage(copied["delivery"], copied["file"], contract.time_of(copied["source_key"], copied["file"], modified))


def load_delivery(
    ledger: Ledger,
    feed: Feed,
    pipeline: Pipeline,
    copied: Entry,
    scratch: Path,
    *,
    raw: Path | None = None,
    last_load: int = 0,
    batch_sizes: dict[datetime, int] | None = None,
) -> Entry:
    """Returns the load or failure entry. `copied` is the delivery's entry, and `raw` its bytes if they are at hand."""
    lake, delivery = ledger.lake, copied["delivery"]
    lineage = lineage_of(feed.contract, copied)
    received_at = lineage.received_at
    result = pipeline.convert(raw or lake.fetch(copied["raw"], scratch), lineage, scratch)

    marked = {}
    if result.data and feed.source.watermark and copied.get("stream") == feed.stream:
        marked["highest"] = highest(result.data, feed.source.watermark, copied["low"], copied["ceiling"], result.notes)

    ledger.record_contract(feed)
    entry = {
        "delivery": delivery,
        "contract": feed.contract.hash,
        "timing": feed.contract.timing,
        "received_at": received_at and times.iso(received_at),
        "rejected_rows": result.rejected_rows,
        "rejects": result.rejects and lake.put(f"{ledger.feed_name}/rejects/{delivery}", ".parquet", result.rejects),
        "warnings": result.notes.warnings,
        "detected": result.notes.detected,
    }
    if not result.data or not received_at:
        return ledger.record_failure({"kind": "failure", **entry, "error": result.error})
    stem = f"{ledger.feed_name}/data/received_at={received_at.astimezone(UTC).date()}/{delivery}-{feed.contract.hash}"
    loaded = {
        "data": lake.put(stem, ".parquet", result.data),
        "rows": result.rows,
        "parts": (batch_sizes or {}).get(received_at, 1),
    }
    return ledger.record_load({"kind": "load", **entry, **loaded, **marked}, last_load)
