"""What a run has to do for one feed."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Literal

from appendload.config import Config, Location
from appendload.errors import StoreError
from appendload.extract import Offer, Supplier
from appendload.jobs.courier import Courier
from appendload.ledger import Delivery, Ledger, Selection, deliveries, record_batches
from appendload.ledger.entries import subjects
from appendload.parallel import in_background
from appendload.report import Outcome, Report
from appendload.store import Lake


@dataclass(frozen=True)
class Job:
    copy: bool = True
    load: Literal["nothing", "outstanding", "stale", "all"] = "outstanding"
    compact: bool = False
    full: bool = False
    dask: str | None = None
    selection: Selection = Selection()  # noqa: RUF009 (it is frozen)


@dataclass(frozen=True)
class Task:
    """`planned` is what a dry run reports. `do` returns None if the delivery's load is still to come."""

    planned: Outcome
    do: Callable[[], Outcome | None]


class FeedWork:
    """A run has two rounds. The first copies, and at once loads each file that has no other version.
    The second loads the rest, now that the ledger can tell which of them are repeats.
    """

    def __init__(self, config: Config, lake: Lake, name: str, job: Job, report: Report) -> None:
        self.config, self.lake, self.name, self.job, self.report = config, lake, name, job, report
        self.feed = config.feeds[name]
        self.unseen: list[Offer] = []  # Listed, and not in the ledger.
        self.new: list[Offer] = []  # Those of them that are selected.
        self.tried: set[str] = set()
        self.send: Callable[..., Outcome | None] | None = None  # Runs the courier's methods elsewhere.
        with in_background(self._offers) as offers:  # With a long history, both listings take seconds.
            self.ledger = Ledger(lake, name)
            self.courier = Courier(self.ledger, self.feed, None, None, {})
            try:
                self._compare(offers())
            except StoreError as error:  # What was copied earlier can still be loaded.
                report.errors.append(f"{name}: {error}")
        names = self.ledger.names
        settled = job.load in ("nothing", "outstanding") and subjects(names, "delivery") <= subjects(names, "load")
        self.idle = not self.copies and (settled or job.load == "nothing")
        self.known = [] if self.idle else self._outstanding()

    @property
    def copies(self) -> int:
        return len(self.new)

    def _offers(self) -> list[Offer]:
        if not self.job.copy or not isinstance(self.feed.source.location, Location):
            return []
        self.supplier = Supplier(self.feed.source.location, self.config.folder, self.lake.store.root)
        return self.supplier.offers(self.feed.source.ready_marker)

    def _compare(self, listed: list[Offer]) -> None:
        if not self.job.copy:
            return
        supplier = self.supplier
        self.courier.supplier = supplier.store
        known = subjects(self.ledger.names, "delivery")
        if any(offer.delivery not in known for offer in listed):
            self.unseen = supplier.reconciled(listed, self.ledger.entries("delivery"))
            timed = [(self._time_of(offer), offer) for offer in self.unseen]
            timed.sort(key=lambda pair: pair[0])
            self.new = [offer for when, offer in timed if self.job.selection.has(self.feed, offer.file, when)]
        self.report.warnings += [f"{self.name}: {warning}" for warning in supplier.warnings]

    def _time_of(self, offer: Offer) -> datetime:
        return self.feed.contract.time_of(offer.source_key, offer.file, offer.listed.modified) or offer.listed.modified

    def _outstanding(self) -> list[Delivery]:
        wanted: Callable[[Delivery], bool] = {
            "nothing": lambda one: False,
            "outstanding": lambda one: one.needs_load,
            "stale": lambda one: one.stale or one.status == "failed",
            "all": lambda one: one.status not in ("repeat", "retracted"),
        }[self.job.load]
        return [
            one
            for one in deliveries(self.ledger, self.feed)
            if wanted(one)
            and one.delivery not in self.tried
            and self.job.selection.has(self.feed, one.file, one.received_at or one.modified_at)
        ]

    def prepare(self) -> None:
        """Check the config's SQL and schema. This comes before any feed is written to."""
        if self.job.load != "nothing" and (self.copies or self.known):
            from appendload.load import Pipeline

            self.courier.pipeline = Pipeline(self.feed.contract, self.config.folder)

    def begin(self) -> None:
        if self.copies or self.known:
            self.lake.prepare()
        if self.new or self.known or self.unseen:
            starting = [(offer.source_key, offer.file) for offer in self.new]
            listed = [(offer.source_key, offer.file) for offer in self.unseen]
            self.courier.batch_sizes = record_batches(self.ledger, self.feed, starting, listed)

    def first_round(self) -> list[Task]:
        if not self.new:
            return []
        versions = Counter(entry["file"] for entry in self.ledger.entries("delivery"))
        versions.update(offer.file for offer in self.unseen)
        return [
            Task(
                self._outcome(offer, "to copy"),
                partial(self._attempt, offer.delivery, Courier.copy, offer, versions[offer.file] == 1),
            )
            for offer in self.new
        ]

    def second_round(self) -> list[Task]:
        todo = self._outstanding() if self.copies else self.known
        return [
            Task(
                self._outcome(one, "to load"),
                partial(self._attempt, one.delivery, Courier.load, one.delivery, one.last_load),
            )
            for one in todo
        ]

    def _outcome(self, of: Offer | Delivery, status: str) -> Outcome:
        return Outcome(feed=self.name, file=of.file, delivery=of.delivery, status=status)

    def _attempt(self, delivery: str, method: Callable[..., Outcome | None], *arguments: object) -> Outcome | None:
        self.tried.add(delivery)
        outcome = self.send(delivery, method, *arguments) if self.send else method(self.courier, *arguments)
        if outcome is None:
            self.tried.discard(delivery)
        return outcome
