"""Takes one delivery from the source to its outcome. It needs no listing, so it can run on any machine."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from appendload import times
from appendload.config import Config, Feed
from appendload.errors import DataError
from appendload.lazy import lazy
from appendload.ledger import DeliveryEntry, Ledger, OutcomeEntry
from appendload.ledger.acceptances import accepted_at
from appendload.ledger.batches import BatchSizes
from appendload.ledger.entries import name_of
from appendload.ledger.erasures import erasures_in
from appendload.ledger.statuses import deliveries_if_loaded
from appendload.report import Outcome
from appendload.run.pipelines import Pipelines
from appendload.sources import owner_of
from appendload.sources.base import Fetched, NotCopied, Source, SourceFile, TrialLoad
from appendload.sources.raw_copy import record_archived, record_copy
from appendload.store import Archived
from appendload.store.lake import RAW
from appendload.text import printable

if TYPE_CHECKING:
    from appendload.redact.erasures import Erasures, RedactedFile

_QUICK_TO_COPY_AGAIN = 16_000_000  # Bytes. A larger copy is committed before it is loaded.


@dataclass(frozen=True)
class DeliveryLoader:
    """With no `pipelines` it only copies. The caller commits the entries that it leaves waiting."""

    config: Config
    ledger: Ledger
    source_of: Callable[[str | None], Source]
    """The source that a supplier has to itself, or for None the feed's."""
    pipelines: Pipelines | None
    batch_sizes: BatchSizes

    @property
    def feed(self) -> Feed:
        return self.config.feeds[self.ledger.feed_name]

    def copy(self, wanted: SourceFile, is_only_version: bool) -> Outcome | None:
        """A file that has no other version is loaded at once. None means that there is no outcome yet."""
        supplier, source = wanted.supplier, self.source_of(owner_of(self.feed, wanted.supplier))
        started, load_now = time.monotonic(), self.pipelines is not None and is_only_version
        if load_now and (done := self._done_by_another_loader(wanted.delivery, supplier, started)):
            return done
        with self.ledger.lake.scratch() as scratch:
            try:
                fetched = source.fetch(wanted, scratch / RAW)
            except Archived as error:
                record_archived(self.ledger, wanted, error.command)
                fault = f"it is archived, so it was left out. To restore it: {error.command}"
                is_needed = wanted.is_latest and not accepted_at(self.ledger, "archived", supplier, wanted.delivery)
                raise (DataError if is_needed else NotCopied)(fault) from None
            if source.adds_nothing(fetched, self.ledger, lambda: self._try_loading(fetched, scratch)):
                return None
            redacted = self._redact(fetched, supplier, scratch)
            copied = record_copy(self.ledger, self.feed.of(supplier).contract, fetched, redacted)
            if not source.fetches_on_workers or copied["size"] > _QUICK_TO_COPY_AGAIN:
                self.ledger.commit()
            if load_now:
                from appendload.redact.erasures import RedactedFile

                at_hand = redacted or RedactedFile(fetched.path)
                return self._outcome(copied, supplier, self._load(copied, supplier, 0, at_hand, scratch), started)
        return None if self.pipelines else self._pending(copied, supplier, started)

    @lazy
    def _erasures(self) -> "Erasures | None":
        if not erasures_in(self.ledger):  # Spares `extract` from importing the readers.
            return None
        from appendload.redact.erasures import erasures_of

        return erasures_of(self.ledger, self.feed)

    @lazy
    def _any_pipelines(self) -> Pipelines:
        """A loader that only copies may still have to read a file, to compare it or to take erased records out."""
        return self.pipelines or Pipelines(self.feed, self.config.folder)

    def _redact(self, fetched: Fetched, supplier: str | None, scratch: Path) -> "RedactedFile | None":
        if not self._erasures:
            return None
        from appendload.load import Lineage

        facts, pipeline = fetched.facts, self._any_pipelines.of(supplier)
        received_at = pipeline.contract.time_of(facts["source_key"], facts["file"], fetched.modified)
        lineage = Lineage(facts["delivery"], facts["file"], received_at, supplier)
        return self._erasures.redact(pipeline, fetched.path, lineage, facts["source_key"], scratch)

    def load(self, delivery: str, supplier: str | None, last_load: int) -> Outcome:
        started = time.monotonic()
        with self.ledger.lake.scratch() as scratch:
            copied = self.ledger.delivery(delivery)
            return self._outcome(copied, supplier, self._load(copied, supplier, last_load, None, scratch), started)

    def _done_by_another_loader(self, delivery: str, supplier: str | None, started: float) -> Outcome | None:
        """As far as this run's commits have shown."""
        names = name_of(delivery, "delivery"), name_of(delivery, "load", 1)
        copied, load = map(self.ledger.seen_of_others, names)
        if not load or load.get("contract") != self.feed.of(supplier).contract.hash:
            return None
        return self._outcome(cast(DeliveryEntry, copied), supplier, cast(OutcomeEntry, load), started)

    def _try_loading(self, fetched: Fetched, scratch: Path) -> TrialLoad:
        from appendload.run.comparison import Comparison

        pipeline = self._any_pipelines.of(None)
        return Comparison(self.config, self.ledger, fetched.path, fetched.modified, scratch, pipeline, self._erasures)

    def _load(
        self, copied: DeliveryEntry, supplier: str | None, last_load: int, at_hand: "RedactedFile | None", scratch: Path
    ) -> OutcomeEntry:
        """`at_hand` has the delivery's bytes, if they are on this machine already."""
        from appendload.load.delivery import DeliveryLoad
        from appendload.redact.delivery import load_delivery, redacted_raw_copy

        load = DeliveryLoad(self.ledger, self.feed, copied, supplier, last_load, self.batch_sizes)
        pipeline = self._any_pipelines.of(supplier)
        file = at_hand or redacted_raw_copy(load, pipeline, self._erasures, scratch)
        return load_delivery(load, pipeline, file, scratch)

    def _pending(self, copied: DeliveryEntry, supplier: str | None, started: float) -> Outcome:
        return Outcome(
            feed=self.ledger.feed_name,
            supplier=supplier,
            file=copied["file"],
            delivery=copied["delivery"],
            status="pending",
            seconds=time.monotonic() - started,
        )

    def _outcome(self, copied: DeliveryEntry, supplier: str | None, entry: OutcomeEntry, started: float) -> Outcome:
        outcome = replace(
            self._pending(copied, supplier, started),
            rejected_rows=entry["rejected_rows"],
            warnings=tuple(entry["warnings"]),
        )
        if entry["kind"] == "failure":
            return replace(outcome, status="failed", rows=0, error=entry["error"], refusal=entry.get("refusal"))
        # The rule does not accept every empty file that the contract does.
        if not entry["rows"] and (
            error := deliveries_if_loaded(self.feed.of(supplier), [], copied["file"], times.now(), 0)[0].error
        ):
            return replace(outcome, status="failed", rows=0, error=printable(error))
        return replace(outcome, status="loaded", rows=entry["rows"])
