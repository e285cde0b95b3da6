"""What a run has to do for one feed."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from appendload import hashes
from appendload.config import Config
from appendload.config.patterns import name_regex
from appendload.config.variables import UnsetVariable
from appendload.errors import StoreError
from appendload.ledger import Delivery, Ledger, Selection, deliveries
from appendload.ledger.entries import name_of
from appendload.ledger.suppliers import copies_by_supplier
from appendload.parallel import each, in_background
from appendload.report import Outcome, Report
from appendload.run.job import Job, WhatToLoad
from appendload.run.pipelines import Pipelines
from appendload.sources import open_source, owner_of, source_owners
from appendload.sources.base import Plan, Source, SourceContext, SourceFile
from appendload.store import Lake
from appendload.text import counted, of_supplier, some

_LISTINGS_AT_ONCE = 8
_IS_WANTED: dict[WhatToLoad, Callable[[Delivery], bool]] = {
    "outstanding": lambda delivery: delivery.needs_load,
    "stale": lambda delivery: delivery.stale or delivery.status == "failed",
    "all": lambda delivery: (
        delivery.status not in ("repeat", "retracted", "withdrawn") and bool(delivery.raw or not delivery.data)
    ),
}


class FeedPlan:
    """Lists a feed's sources and its ledger, and works out what is left to do. It writes nothing."""

    def __init__(
        self, config: Config, lake: Lake, name: str, job: Job, report: Report, open_sources: ExitStack
    ) -> None:
        """The sources stay open as long as `open_sources` does."""
        self.config, self.name, self.feed, self._job, self._report = config, name, config.feeds[name], job, report
        self._lake_root, self._open_sources = lake.store.root, open_sources
        self.sources: dict[str | None, Source] = {}
        """By the supplier whose own source it is. The feed's is under None."""
        self.warnings: dict[str, list[str]] = {owner or "": [] for owner in self._owners()}
        """What each source said of the files that it has left out, by its owner."""
        self.outages: dict[str, str] = {owner or "": "" for owner in self._owners()}
        """For each source that was to be read, by its owner: why it could not be, or "" if it could."""
        with in_background(lambda: list(each(self._list, self._owners(), _LISTINGS_AT_ONCE))) as listings:
            self.ledger = Ledger(lake, name)
            listed = sorted(filter(None, listings()), key=lambda pair: pair[0].context.owner or "")
        self.was_settled = bool(self.ledger.memo.get("settled", self.ledger.stamp(self.feed.digest)))
        """Whether an earlier run found nothing in this very ledger to load or to report."""
        plans = self._plans(listed)
        self.files = plans[0] if len(plans) == 1 else _merged(plans, job.selection)
        self.loads = job.load != "nothing" and self.files.to_load is not None
        """Whether this run loads anything for the feed."""
        self.to_load = [] if self.was_settled and job.load == "outstanding" else self.outstanding()
        if job.load in ("stale", "all") and self.ledger.of_kind("rewrite"):
            self._warn_of_dropped_copies()

    def _plans(self, listed: list[tuple[Source, list[SourceFile]]]) -> list[Plan]:
        self.listing = self._hash_of(listed)
        """Set if the plan follows from the ledger and this hash of what was listed."""
        is_known = self.listing and self.ledger.memo.get("listing", self.ledger.stamp(self.feed.digest, self.listing))
        plans = []
        for source, files in listed:
            with self._outage_noted(owner := source.context.owner):
                plans.append(source.plan([] if is_known else files, self.ledger, self._job.selection, self._job.full))
                self.sources[owner] = source
                for error in plans[-1].errors:
                    self._add_outage(owner, error)
        if any(plan.is_listing_outdated for plan in plans):
            self.listing = None
        return plans

    def _hash_of(self, listed: list[tuple[Source, list[SourceFile]]]) -> str | None:
        is_whole = len(listed) == len(source_owners(self.feed)) and not self._job.selection.suppliers
        if any(self.warnings.values()) or not is_whole or not all(source.plans_from_listing for source, _ in listed):
            return None
        return hashes.of_value([[(file.delivery, file.is_latest) for file in files] for _, files in listed], 32)

    def _warn_of_dropped_copies(self) -> None:
        files = [
            delivery.path
            for delivery in deliveries(self.ledger, self.feed)
            if delivery.data and not delivery.raw and self.may_load(delivery)
            if self._job.load == "all" or delivery.contract != self.feed.of(delivery.supplier).contract.hash
        ]
        if files:
            self._report.warnings.append(
                f"{self.name}: {counted(len(files), 'file')} can no longer be read again, because the raw copy has "
                f"expired: {some(files)}. The rows stay as they were loaded."
            )

    def _owners(self) -> list[str | None]:
        asked = {owner_of(self.feed, supplier) for supplier in self._job.selection.suppliers}
        return [owner for owner in source_owners(self.feed) if self._job.copy and (not asked or owner in asked)]

    def _list(self, owner: str | None) -> tuple[Source, list[SourceFile]] | None:
        def warn(text: str) -> None:
            self.warnings[owner or ""].append(text)
            self._report.warnings.append(f"{self.name}: {of_supplier(owner)}{text}")

        with self._outage_noted(owner):
            others = {name: feed for name, feed in self.config.feeds.items() if name != self.name}
            context = SourceContext(self.config.folder, self._lake_root, warn, owner, other_feeds=others)
            source = open_source(self.feed, context)
            self._open_sources.callback(source.close)
            return source, source.list_files()
        return None

    @contextmanager
    def _outage_noted(self, owner: str | None) -> Iterator[None]:
        """Other sources go on, and what was copied earlier can still be loaded."""
        try:
            yield
        except StoreError as error:
            self._add_outage(owner, str(error))
        except UnsetVariable as error:
            if not owner:
                raise
            self._add_outage(owner, str(error))

    def _add_outage(self, owner: str | None, message: str) -> None:
        self._report.add_outage(self.name, owner, message)
        self.outages[owner or ""] = message

    @property
    def has_copied_all(self) -> bool:
        return all(self.ledger.has(name_of(file.delivery, "delivery")) for file in self.files.unseen) and not (
            self.ledger.waiting.batch()
        )

    @property
    def is_idle(self) -> bool:
        return not self.files.to_fetch and not self.to_load and not self.files.removals

    def suppliers(self) -> set[str]:
        """All that the config names, that were listed, or that the ledger has."""
        return {*self.feed.suppliers, *self.files.suppliers, *filter(None, copies_by_supplier(self.ledger, self.feed))}

    def has_file_like(self, glob: str) -> bool:
        files = [
            *(file.file for file in self.files.unseen),
            *(copy["file"] for copy in self.ledger.of_kind("delivery")),
        ]
        return any(map(re.compile(name_regex(glob)).fullmatch, files))

    def may_load(self, delivery: Delivery) -> bool:
        selection, received_at = self.files.to_load, delivery.received_at or delivery.modified_at
        return self.loads and bool(
            selection and selection.has(self.feed, delivery.supplier, delivery.file, received_at)
        )

    def outstanding(self) -> list[Delivery]:
        """The deliveries to load, as the ledger stands now."""
        known = deliveries(self.ledger, self.feed) if self.loads else []
        return [delivery for delivery in known if _IS_WANTED[self._job.load](delivery) and self.may_load(delivery)]

    def planned(self, work: SourceFile | Delivery) -> Outcome:
        status = "to copy" if isinstance(work, SourceFile) else "to load"
        return Outcome(feed=self.name, supplier=work.supplier, file=work.file, delivery=work.delivery, status=status)

    def make_pipelines(self) -> Pipelines | None:
        """None if nothing will be loaded. Raises `UsageError` for a mistake in the config's SQL or schema."""
        if not self.loads or self.is_idle:
            return None
        pipelines = Pipelines(self.feed, self.config.folder)
        if suppliers := {file.supplier for file in self.files.to_fetch} | {
            delivery.supplier for delivery in self.to_load
        }:
            pipelines.check(suppliers)
        return pipelines


def _merged(plans: list[Plan], asked: Selection) -> Plan:
    return Plan(
        unseen=[file for plan in plans for file in plan.unseen],
        to_fetch=[file for plan in plans for file in plan.to_fetch],
        to_load=asked,
        removals=[entry for plan in plans for entry in plan.removals],
        suppliers={supplier for plan in plans for supplier in plan.suppliers},
        answers=[entry for plan in plans for entry in plan.answers],
        refused=[entry for plan in plans for entry in plan.refused],
    )
