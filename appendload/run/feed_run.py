"""What a run has to do for one feed."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

from appendload.config import Config, Feed
from appendload.errors import StoreError
from appendload.ledger import Delivery, Ledger, Selection, deliveries, record_batches
from appendload.ledger.entries import subjects
from appendload.parallel import in_background
from appendload.report import Outcome, Report
from appendload.run.cluster import Cluster
from appendload.run.loader import DeliveryLoader
from appendload.sources import open_source
from appendload.sources.base import Plan, Source, SourceContext, SourceFile
from appendload.store import Lake

if TYPE_CHECKING:
    from appendload.load import Pipeline

WhatToLoad = Literal["nothing", "outstanding", "stale", "all"]
_IS_WANTED: dict[WhatToLoad, Callable[[Delivery], bool]] = {
    "outstanding": lambda one: one.needs_load,
    "stale": lambda one: one.stale or one.status == "failed",
    "all": lambda one: one.status not in ("repeat", "retracted"),
}


@dataclass(frozen=True)
class Job:
    """What a command asks of every feed."""

    copy: bool = True
    load: WhatToLoad = "outstanding"
    compact: bool = False
    full: bool = False
    dask: str | None = None
    selection: Selection = Selection()  # noqa: RUF009 (it is frozen)


@dataclass(frozen=True)
class Task:
    """`planned` is what a dry run reports. `do` returns None if the delivery has no outcome yet."""

    planned: Outcome
    do: Callable[[], Outcome | None]


class FeedPlan:
    """Lists a feed's source and its ledger, and works out what is left to do. It writes nothing."""

    def __init__(self, config: Config, lake: Lake, name: str, job: Job, report: Report) -> None:
        self.config, self.name, self.feed, self._job = config, name, config.feeds[name], job
        context = SourceContext(config.folder, lake.store.root, lambda text: report.warnings.append(f"{name}: {text}"))
        self.source: Source | None = None
        self.files = Plan([], [], job.selection)
        # With a long history, both listings take seconds.
        with in_background(partial(_list_source, self.feed, context) if job.copy else lambda: None) as listing:
            self.ledger = Ledger(lake, name)
            try:
                if listed := listing():
                    self.source, files = listed
                    self.files = self.source.plan(files, self.ledger, job.selection, job.full)
            except StoreError as error:  # What was copied earlier can still be loaded.
                report.errors.append(f"{name}: {error}")
        self.loads = job.load != "nothing" and self.files.to_load is not None
        """Whether this run loads anything for the feed."""
        self.to_load = self.outstanding() if self.files.to_fetch or not self._all_have_loaded() else []

    def _all_have_loaded(self) -> bool:
        """From the entries' names alone, which spares an idle run from reading them.

        A snapshot can have a load and still count as failed, so only the SQL can tell for such a feed.
        """
        names = self.ledger.names
        can_tell = self._job.load == "outstanding" and not self.feed.rule.has_snapshots
        return can_tell and subjects(names, "delivery") <= subjects(names, "load")

    @property
    def is_idle(self) -> bool:
        return not self.files.to_fetch and not self.to_load

    def may_load(self, one: Delivery) -> bool:
        selection = self.files.to_load
        return self.loads and bool(selection and selection.has(self.feed, one.file, one.received_at or one.modified_at))

    def outstanding(self) -> list[Delivery]:
        """The deliveries to load, as the ledger stands now."""
        known = deliveries(self.ledger, self.feed) if self.loads else []
        return [one for one in known if _IS_WANTED[self._job.load](one) and self.may_load(one)]

    def planned(self, work: SourceFile | Delivery) -> Outcome:
        status = "to copy" if isinstance(work, SourceFile) else "to load"
        return Outcome(feed=self.name, file=work.file, delivery=work.delivery, status=status)

    def make_pipeline(self) -> "Pipeline | None":
        """None if nothing will be loaded. Raises `UsageError` for a mistake in the config's SQL or schema."""
        if not self.loads or self.is_idle:
            return None
        from appendload.load import Pipeline
        from appendload.load.expressions import check_sql

        pipeline = Pipeline(self.feed.contract, self.config.folder)
        if condition := self.feed.rule.deleted_when:
            check_sql("deleted_when", condition, pipeline.schema.empty_table(), predicate=True)
        return pipeline


def _list_source(feed: Feed, context: SourceContext) -> tuple[Source, list[SourceFile]]:
    source = open_source(feed, context)
    return source, source.list_files()


class FeedRun:
    """Does a feed's plan in two rounds.

    The first copies, and at once loads each file that has no other version. The second loads the rest, now that the
    ledger can tell which of them are repeats. Making it records the batches that are about to begin.
    """

    def __init__(self, plan: FeedPlan, pipeline: "Pipeline | None", cluster: Cluster | None) -> None:
        self.plan, files = plan, plan.files
        self._tried: set[str] = set()
        batch_sizes = {}
        if not plan.is_idle:
            plan.ledger.lake.prepare()
        if files.unseen or plan.to_load:
            starting = [(one.source_key, one.file) for one in files.to_fetch]
            listed = [(one.source_key, one.file) for one in files.unseen]
            batch_sizes = record_batches(plan.ledger, plan.feed, starting, listed)
        here = DeliveryLoader(plan.config, plan.ledger, plan.source, pipeline, batch_sizes)
        self._loader = cluster.loader(here) if cluster else here
        self._copier = self._loader if plan.source and plan.source.fetches_on_workers else here

    def first_round(self) -> list[Task]:
        plan = self.plan
        if not plan.files.to_fetch:
            return []
        versions = Counter(entry["file"] for entry in plan.ledger.of_kind("delivery"))
        versions.update(one.file for one in plan.files.unseen)
        return [
            Task(plan.planned(one), partial(self._copy, one, versions[one.file] == 1)) for one in plan.files.to_fetch
        ]

    def second_round(self) -> list[Task]:
        plan = self.plan
        return [
            Task(plan.planned(one), partial(self._loader.load, one.delivery, one.last_load))
            for one in (plan.outstanding() if plan.files.to_fetch else plan.to_load)
            if one.delivery not in self._tried
        ]

    def _copy(self, wanted: SourceFile, is_only_version: bool) -> Outcome | None:
        """One that raises stays among those tried, so that the second round does not meet the same outage."""
        self._tried.add(wanted.delivery)
        outcome = self._copier.copy(wanted, is_only_version)
        if outcome:
            self._tried.add(outcome.delivery)
        else:
            self._tried.discard(wanted.delivery)
        return outcome
