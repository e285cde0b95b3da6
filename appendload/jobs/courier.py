"""Takes one delivery from the supplier to its outcome. It needs no listing, so it can run on any machine."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from appendload.config import Feed
from appendload.extract import Offer, copy_file
from appendload.ledger import Entry, Ledger
from appendload.ledger.entries import name_of
from appendload.report import Outcome
from appendload.store import Store
from appendload.store.lake import RAW, Damaged

if TYPE_CHECKING:
    from appendload.load import Pipeline


@dataclass
class Courier:
    """With no `pipeline`, it only copies."""

    ledger: Ledger
    feed: Feed
    supplier: Store | None
    pipeline: "Pipeline | None"
    batch_sizes: dict[datetime, int]

    def copy(self, offer: Offer, only_version: bool) -> Outcome | None:
        """A file that has no other version is loaded at once. None means that the load is still to come."""
        assert self.supplier
        started = time.monotonic()
        if self.ledger.raced and self.pipeline and only_version:
            with suppress(Damaged):  # Another loader may have done it since the ledger was listed.
                if (load := self.ledger.get(name_of(offer.delivery, "load", 1)))["contract"] == self.feed.contract.hash:
                    return self._outcome(self.ledger.get(name_of(offer.delivery, "delivery")), load, started)
        with self.ledger.lake.scratch() as scratch:
            copy = scratch / RAW
            copied = copy_file(self.ledger, self.feed, self.supplier, offer, copy)
            if self.pipeline and only_version:
                return self.load_at_hand(copied, scratch, copy if copy.exists() else None, 0, started)
        return None if self.pipeline else self.pending(copied, started)

    def load(self, delivery: str, last_load: int) -> Outcome:
        started = time.monotonic()
        with self.ledger.lake.scratch() as scratch:
            return self.load_at_hand(self.ledger.get(name_of(delivery, "delivery")), scratch, None, last_load, started)

    def load_at_hand(self, copied: Entry, scratch: Path, raw: Path | None, last_load: int, started: float) -> Outcome:
        from appendload.load import load_delivery

        assert self.pipeline
        entry = load_delivery(
            self.ledger,
            self.feed,
            self.pipeline,
            copied,
            scratch,
            raw=raw,
            last_load=last_load,
            batch_sizes=self.batch_sizes,
        )
        return self._outcome(copied, entry, started)

    def pending(self, copied: Entry, started: float) -> Outcome:
        names = {"feed": self.ledger.feed_name, "file": copied["file"], "delivery": copied["delivery"]}
        return Outcome(**names, status="pending", seconds=time.monotonic() - started)

    def _outcome(self, copied: Entry, entry: Entry, started: float) -> Outcome:
        return replace(
            self.pending(copied, started),
            status="loaded" if entry["kind"] == "load" else "failed",
            rows=entry.get("rows", 0),
            rejected_rows=entry["rejected_rows"],
            error=entry.get("error"),
            warnings=tuple(entry["warnings"]),
        )
