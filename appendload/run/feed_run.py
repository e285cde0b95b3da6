"""What a run has to do for one feed."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

from appendload import hashes
from appendload.config import Config
from appendload.config.variables import UnsetVariable
from appendload.errors import StoreError
from appendload.ledger import Delivery, Ledger, Selection, deliveries, record_batches
from appendload.ledger.batches import SourcePath
from appendload.ledger.entries import name_of, subjects
from appendload.ledger.suppliers import copies_by_supplier
from appendload.parallel import each, in_background
from appendload.report import Outcome, Report
from appendload.run.cluster import Cluster
from appendload.run.job import Job, WhatToLoad
from appendload.run.loader import DeliveryLoader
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


@dataclass(frozen=True)
class Task:
    """`planned` is what a dry run reports. `do` returns None if the delivery has no outcome yet."""

    planned: Outcome
    do: Callable[[], Outcome | None]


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
        plans = []
        # With a long history, both listings take seconds.
        with in_background(lambda: list(each(self._list, self._owners(), _LISTINGS_AT_ONCE))) as listings:
            self.ledger = Ledger(lake, name)
            for source, listed in sorted(filter(None, listings()), key=lambda pair: pair[0].context.owner or ""):
                with self._outage_noted(source.context.owner):
                    plans.append(source.plan(listed, self.ledger, job.selection, job.full))
                    self.sources[owner := source.context.owner] = source
                    for error in plans[-1].errors:
                        report.add_outage(name, owner, error)
        self.files = plans[0] if len(plans) == 1 else _merged(plans, job.selection)
        self.loads = job.load != "nothing" and self.files.to_load is not None
        """Whether this run loads anything for the feed."""
        self.to_load = self.outstanding() if self.files.to_fetch or not self._all_have_loaded() else []
        if job.load in ("stale", "all") and subjects(self.ledger.names, "rewrite"):
            self._warn_of_dropped_copies()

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
            self._report.warnings.append(f"{self.name}: {of_supplier(owner)}{text}")

        with self._outage_noted(owner):
            source = open_source(self.feed, SourceContext(self.config.folder, self._lake_root, warn, owner))
            self._open_sources.callback(source.close)
            return source, source.list_files()
        return None

    @contextmanager
    def _outage_noted(self, owner: str | None) -> Iterator[None]:
        """Other sources go on, and what was copied earlier can still be loaded."""
        try:
            yield
        except StoreError as error:
            self._report.add_outage(self.name, owner, str(error))
        except UnsetVariable as error:
            if not owner:
                raise
            self._report.add_outage(self.name, owner, str(error))

    def _all_have_loaded(self) -> bool:
        """From the entries' names alone, which spares an idle run from reading them.

        A snapshot can have a load and still count as failed, so only the SQL can tell for such a feed.
        """
        names = self.ledger.names
        can_tell = self._job.load == "outstanding" and not any(
            own.rule.has_snapshots for own in self.feed.with_suppliers
        )
        return can_tell and subjects(names, "delivery") <= subjects(names, "load")

    @property
    def is_idle(self) -> bool:
        return not self.files.to_fetch and not self.to_load and not self.files.removals

    def suppliers(self) -> set[str]:
        """All that the config names, that were listed, or that the ledger has."""
        return {*self.feed.suppliers, *self.files.suppliers, *filter(None, copies_by_supplier(self.ledger, self.feed))}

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
    )


class FeedRun:
    """Does a feed's plan in two rounds.

    The first copies, and at once loads each file that has no other version. The second loads the rest, now that the
    ledger can tell which of them are repeats. Making it records the files that have gone, and the batches that are
    about to begin.
    """

    def __init__(self, plan: FeedPlan, pipelines: Pipelines | None, cluster: Cluster | None) -> None:
        self.plan, files, ledger = plan, plan.files, plan.ledger
        self._tried: set[str] = set()
        batch_sizes = {}
        if not plan.is_idle:
            ledger.lake.prepare()
        # Record removals before copying. Afterwards their order is lost.
        list(
            each(
                lambda entry: ledger.append(name_of(entry["delivery"], "seen", entry["number"]), entry),
                files.removals,
                8,
            )
        )
        for answers in files.answers:
            ledger.append(name_of(hashes.of_value(answers, 20), "answers"), answers)
        if files.unseen or plan.to_load:
            starting, listed = (
                [SourcePath(file.supplier, file.source_key, file.file) for file in some]
                for some in (files.to_fetch, files.unseen)
            )
            batch_sizes = record_batches(ledger, plan.feed, starting, listed)
        here = DeliveryLoader(plan.config, ledger, plan.sources.__getitem__, pipelines, batch_sizes)
        copies_on_workers = all(source.fetches_on_workers for source in plan.sources.values())
        self._loader = cluster.loader(here, copies_on_workers) if cluster else here
        self._copier = self._loader if copies_on_workers else here

    def first_round(self) -> list[Task]:
        plan = self.plan
        if not plan.files.to_fetch:
            return []
        copies = copies_by_supplier(plan.ledger, plan.feed)
        versions = Counter((supplier, entry["file"]) for supplier in copies for entry in copies[supplier])
        versions.update((file.supplier, file.file) for file in plan.files.unseen)
        return [
            Task(plan.planned(file), partial(self._copy, file, versions[file.supplier, file.file] == 1))
            for file in plan.files.to_fetch
        ]

    def second_round(self) -> list[Task]:
        plan = self.plan
        return [
            Task(
                plan.planned(delivery),
                partial(self._loader.load, delivery.delivery, delivery.supplier, delivery.last_load),
            )
            for delivery in (plan.outstanding() if plan.files.to_fetch or plan.files.removals else plan.to_load)
            if delivery.delivery not in self._tried
        ]

    def _copy(self, wanted: SourceFile, is_only_version: bool) -> Outcome | None:
        """One that raises stays among those tried, so that the second round does not meet the same outage."""
        self._tried.add(wanted.delivery)
        is_for_cluster = self._copier is not self._loader and not self.plan.feed.source.is_database
        outcome = self._copier.copy(wanted, is_only_version and not is_for_cluster)
        if outcome:
            self._tried.add(outcome.delivery)
        else:
            self._tried.discard(wanted.delivery)
        return outcome
