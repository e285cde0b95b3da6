"""Carries out one feed's plan."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from appendload import hashes
from appendload.ledger import Delivery, Entry, record_batches
from appendload.ledger.batches import SourcePath
from appendload.ledger.entries import name_of
from appendload.ledger.suppliers import copies_by_supplier
from appendload.report import Outcome
from appendload.run.cluster import Cluster
from appendload.run.feed_plan import FeedPlan
from appendload.run.loader import DeliveryLoader
from appendload.run.pipelines import Pipelines
from appendload.sources.base import SourceFile


@dataclass(frozen=True)
class Task:
    """`planned` is what a dry run reports. `do` returns None if the delivery has no outcome yet."""

    planned: Outcome
    do: Callable[[], Outcome | None]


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
        for entry in files.removals:
            ledger.add(name_of(entry["delivery"], "seen", entry["number"]), entry)
        notes: list[Entry] = [*files.answers, *files.refused]
        for note in notes:
            ledger.add(name_of(hashes.of_value(note, 20), note["kind"]), note)
        ledger.commit()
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
        plan, disputed = self.plan, self.plan.ledger.waiting.disputed
        self._tried -= disputed
        disputed.clear()
        wanted = plan.outstanding() if plan.files.to_fetch or plan.files.removals else plan.to_load
        return [
            Task(plan.planned(delivery), partial(self._load, delivery))
            for delivery in wanted
            if delivery.delivery not in self._tried
        ]

    def _load(self, delivery: Delivery) -> Outcome | None:
        outcome = self._loader.load(delivery.delivery, delivery.supplier, delivery.last_load)
        self._commit_if_due()
        return outcome

    def _commit_if_due(self) -> None:
        if self.plan.ledger.waiting.is_due:
            self.plan.ledger.commit()

    def _copy(self, wanted: SourceFile, is_only_version: bool) -> Outcome | None:
        """One that raises stays among those tried, so that the second round does not meet the same outage."""
        self._tried.add(wanted.delivery)
        is_for_cluster = self._copier is not self._loader and not self.plan.feed.source.is_database
        outcome = self._copier.copy(wanted, is_only_version and not is_for_cluster)
        if outcome:
            self._tried.add(outcome.delivery)
        else:
            self._tried.discard(wanted.delivery)
        self._commit_if_due()
        return outcome
