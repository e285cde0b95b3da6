"""One load of one delivery: where its raw copy is, and how its outcome is recorded."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import cast

from appendload import times
from appendload.config import Contract, Feed
from appendload.ledger import DeliveryEntry, Ledger, OutcomeEntry
from appendload.ledger.batches import BatchSizes
from appendload.ledger.entries import FailureEntry, LoadEntry, OutcomeFacts
from appendload.ledger.resends import with_raw_copy
from appendload.load.conversion import Converted, Lineage
from appendload.load.summary import summary_of
from appendload.load.watermark import highest_watermark
from appendload.store.lake import Damaged

# Each load records it. Raise it when some files would be read differently, so that `verify --rebuild` can say why.
READER = 3


def lineage_of(contract: Contract, copied: DeliveryEntry, supplier: str | None) -> Lineage:
    modified = datetime.fromisoformat(copied["modified_at"])
    received_at = contract.time_of(copied["source_key"], copied["file"], modified)
    return Lineage(copied["delivery"], copied["file"], received_at, supplier)


def _raw_copy(ledger: Ledger, copied: DeliveryEntry, scratch: Path) -> Path | None:
    """The copy may have been replaced since the ledger was listed."""
    key = ledger.as_it_stands(copied)["raw"]
    try:
        return ledger.lake.fetch(key, scratch) if key else None
    except Damaged:
        now = Ledger(ledger.lake, ledger.feed_name)
        if now.delivery(copied["delivery"])["raw"] == key:
            raise
        return _raw_copy(now, now.delivery(copied["delivery"]), scratch)


@dataclass(frozen=True)
class DeliveryLoad:
    ledger: Ledger
    feed: Feed
    copied: DeliveryEntry
    supplier: str | None
    last_load: int = 0
    batch_sizes: BatchSizes = field(default_factory=dict)

    @property
    def contract(self) -> Contract:
        return self.feed.of(self.supplier).contract

    @property
    def lineage(self) -> Lineage:
        return lineage_of(self.contract, self.copied, self.supplier)

    def fetch_raw_copy(self, scratch: Path) -> Path | None:
        """None if it has been dropped."""
        return _raw_copy(self.ledger, with_raw_copy(self.ledger, self.feed, self.copied), scratch)

    def record(self, result: Converted, more_facts: Mapping[str, object]) -> OutcomeEntry:
        """Stores the result's objects. Returns its load or failure entry, which waits for the ledger's next commit."""
        ledger, contract, received_at = self.ledger, self.contract, self.lineage.received_at
        rejects_stem = f"{ledger.feed_folder}/rejects/{self.copied['delivery']}"
        ledger.add_contract(contract)
        facts = OutcomeFacts(
            delivery=self.copied["delivery"],
            contract=contract.hash,
            timing=contract.timing,
            received_at=times.iso(received_at) if received_at else None,
            rejected_rows=result.rejected_rows,
            rejects=ledger.lake.put(rejects_stem, ".parquet", result.rejects) if result.rejects else None,
            warnings=result.notes.warnings,
            detected=result.notes.detected,
        )
        if self.supplier:
            facts["supplier"] = self.supplier
        facts.update(cast(OutcomeFacts, more_facts))
        if result.data and received_at:
            return self._record_load(facts, result, result.data, received_at)
        failure = cast(
            FailureEntry, {"kind": "failure", **facts, "error": str(result.error), "refusal": result.refusal}
        )
        if self.last_load:
            failure["after_load"] = self.last_load
        ledger.add_failure(failure)
        return failure

    def _record_load(self, facts: OutcomeFacts, result: Converted, data: Path, received_at: datetime) -> LoadEntry:
        ledger, copied, day = self.ledger, self.copied, received_at.astimezone(UTC).date()
        stem = f"{ledger.feed_folder}/data/received_at={day}/{copied['delivery']}-{self.contract.hash}"
        load: LoadEntry = {
            "kind": "load",
            **facts,  # type: ignore[typeddict-item]  # mypy wants the optional keys of an entry in `facts` too.
            "number": self.last_load + 1,
            "data": ledger.lake.put(stem, ".parquet", data),
            "rows": result.rows,
            "reader": READER,
            "parts": self.batch_sizes.get((self.supplier, received_at), 1),
        }
        load.update(cast(LoadEntry, summary_of(data, result.stored_rows, self.contract)))
        if result.stored_rows < result.rows:
            load["stored_rows"] = result.stored_rows
            load["spans"] = ledger.lake.put(stem, ".parquet", result.spans) if result.spans else None
        if (column := self.feed.source.watermark) and copied.get("stream") == self.feed.stream:
            load["highest"] = highest_watermark(data, column, copied["low"], copied["ceiling"], result.notes)
            load["warnings"] = result.notes.warnings
        ledger.add_load(load)
        return load
