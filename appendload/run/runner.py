"""Runs the work of several feeds on one pool of threads. A fault stops only what it touches."""

import logging
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace

from appendload.config import Config
from appendload.errors import DataError, StoreError, UsageError, describe_bug, memory_errors
from appendload.ledger import Delivery, Ledger
from appendload.ledger.erasures import erasures_in
from appendload.memory import threads_within
from appendload.parallel import cores, each
from appendload.report import Outcome, Report
from appendload.run.cluster import Cluster, open_cluster
from appendload.run.conclusion import Conclusion, FindingsOf
from appendload.run.feed_run import FeedPlan, FeedRun, Job, Task
from appendload.run.recording import record_config
from appendload.scratch import clear_after_dead_processes
from appendload.sources.base import NotCopied
from appendload.store import Lake
from appendload.store.base import Unreachable
from appendload.text import chosen, of_supplier, printable

log = logging.getLogger(__name__)

Progress = Callable[[Outcome, int, int], None]
FinishErasures = Callable[[Config, Ledger, set[str]], list[str]]
"""Given the deliveries that were copied, it returns warnings. `forget/` has it."""
_MANY = 100
_GIVE_UP_AFTER = 5  # Deliveries of one supplier in a row that met an outage.


def default_workers(config: Config) -> int:
    """Enough to keep the cores busy while some threads wait for a disk or the network, if memory allows."""
    return threads_within(config.memory_limit, min(cores() + (4 if config.lake.is_s3 else 1), 16))


class Runner:
    """One run. Call `run` or `dry_run` once."""

    def __init__(
        self,
        config: Config,
        lake: Lake,
        job: Job,
        workers: int | None,
        fail_fast: bool,
        progress: Progress | None,
        findings: FindingsOf,
        finish_erasures: FinishErasures,
    ) -> None:
        if workers is not None and workers < 1:
            raise UsageError("workers must be at least 1.")
        self._config, self._lake, self._job = config, lake, job
        self._workers, self._fail_fast, self._progress = workers, fail_fast, progress
        self._findings, self._report = findings, Report()
        self._finish_erasures = finish_erasures
        self._outcomes: dict[tuple[str, str], Outcome] = {}
        self._outages = Counter[tuple[str, str | None]]()
        self._total, self._is_recorded = 0, False
        self._sources = ExitStack()

    def dry_run(self, feeds: Iterable[str]) -> Report:
        with self._sources:
            plans = self._plans(list(feeds))
        for plan in plans:
            plan.make_pipelines()  # For the mistakes in the config that it finds.
            self._report.outcomes += [*map(plan.planned, plan.files.to_fetch), *map(plan.planned, plan.to_load)]
        return self._report

    def run(self, feeds: Iterable[str]) -> Report:
        with self._sources, open_cluster(self._job.dask) if self._job.dask else nullcontext() as cluster:
            self._run(list(feeds), cluster)
        clear_after_dead_processes()
        report = self._report
        report.outcomes = sorted(
            self._outcomes.values(), key=lambda outcome: (outcome.feed, outcome.supplier or "", outcome.file)
        )
        _log(report)
        return report

    def _plans(self, names: list[str]) -> list[FeedPlan]:
        def plan(name: str) -> FeedPlan | None:
            with self._alone(name):
                return FeedPlan(self._config, self._lake, name, self._job, self._report, self._sources)
            return None

        if asked := self._job.selection.suppliers:
            names = [name for name in names if self._config.feed(name).has_suppliers]
        for feed in map(self._config.feed, names):
            if not (self._job.copy and feed.source.watermark):  # For those, the source checks the bounds.
                self._job.selection.bounds(feed)
        self._lake.check_format()
        plans = {one.name: one for one in each(plan, names, self._workers or default_workers(self._config)) if one}
        if asked and not self._report.errors:
            chosen(asked, sorted({supplier for plan in plans.values() for supplier in plan.suppliers()}), "supplier")
        return [plans[name] for name in names if name in plans]

    def _run(self, names: list[str], cluster: Cluster | None) -> None:
        plans, runs = self._plans(names), []
        prepared = [plan.make_pipelines() for plan in plans]  # A wrong config is refused before anything is written.
        if self._lake.exists() or not all(plan.is_idle for plan in plans):
            with self._alone("the lake"):
                record_config(self._config, self._lake, names)
                self._is_recorded = True
            if not self._is_recorded:
                return
        for plan, pipelines in zip(plans, prepared, strict=True):
            with self._alone(plan.name):
                runs.append(FeedRun(plan, pipelines, cluster))
        self._total = sum(len(run.plan.files.to_fetch) + len(run.plan.to_load) for run in runs)

        # On a cluster, each of our threads only waits for one of theirs.
        workers = self._workers or (2 * cluster.threads if cluster else default_workers(self._config))
        if self._round([task for run in runs for task in run.first_round()], workers):
            self._round([task for run in runs for task in run.second_round()], workers)
        for run in runs:
            with self._alone(run.plan.name):
                self._conclude(run.plan)

    @contextmanager
    def _alone(self, feed: str) -> Iterator[None]:
        try:
            with memory_errors():
                yield
        except StoreError as error:
            self._report.errors.append(f"{feed}: {error}")
        except DataError as error:
            self._record(Outcome(feed=feed, file="", delivery="", status="failed", error=str(error)))

    def _round(self, tasks: list[Task], workers: int) -> bool:
        """False if the run should stop."""
        if len(tasks) > _MANY and not self._fail_fast:  # Racing loaders then seldom do the same file at once.
            random.shuffle(tasks)
        with closing(each(self._attempt, tasks, workers)) as outcomes:
            for outcome in filter(None, outcomes):
                self._record(outcome)
                if self._fail_fast and outcome.error:
                    self._report.warnings.append("Stopped at the first failure. The next run does the rest.")
                    return False
        return True

    def _attempt(self, task: Task) -> Outcome | None:
        feed, supplier, file = task.planned.feed, task.planned.supplier, task.planned.file
        if self._outages[feed, supplier] >= _GIVE_UP_AFTER:
            return None
        try:
            with memory_errors():
                outcome = task.do()
            self._outages[feed, supplier] = 0
            return outcome
        except NotCopied as reason:
            return replace(task.planned, warnings=(str(reason),))
        except DataError as error:
            return replace(task.planned, status="failed", error=f"{printable(file)}: {error}")
        except UsageError:
            raise
        except StoreError as error:
            self._outages[feed, supplier] += isinstance(error, Unreachable)
            fault, faults = str(error), self._report.errors
        except CancelledError:
            raise
        except Exception as error:
            log.exception("%s: %s met a bug in appendload", feed, printable(file))
            fault, faults = describe_bug(error), self._report.bugs
        faults.append(printable(f"{feed}: {of_supplier(supplier)}{file}: {fault}"))
        return replace(task.planned, error=printable(fault))

    def _record(self, outcome: Outcome) -> None:
        self._outcomes[outcome.feed, outcome.delivery] = outcome
        self._total = max(self._total, len(self._outcomes))
        log.info("%s: %s: %s (%.1f s)", outcome.feed, printable(outcome.file), outcome.status, outcome.seconds)
        if self._progress:
            self._progress(outcome, len(self._outcomes), self._total)

    def _conclude(self, plan: FeedPlan) -> None:
        """Report each delivery with the status that it has now that all the others are in."""
        worked_on = {delivery for feed, delivery in self._outcomes if feed == plan.name}
        with Conclusion(plan, self._job, self._report) as conclusion:
            self._settle(plan, conclusion.deliveries())
            conclusion.warn_and_compact(worked_on, self._findings)
        if erasures_in(plan.ledger):
            copied = worked_on.intersection(one.delivery for one in plan.files.to_fetch)
            self._report.warnings += self._finish_erasures(self._config, plan.ledger, copied)

    def _settle(self, plan: FeedPlan, known: list[Delivery]) -> None:
        copied = {one.delivery for one in plan.files.to_fetch}
        for one in known:
            if outcome := self._outcomes.get((plan.name, one.delivery)):
                self._outcomes[plan.name, one.delivery] = _with_status_of(one, outcome)
                continue
            outcome = replace(plan.planned(one), status=one.status)
            # An empty snapshot is not read again, but like any failed file it is reported until it is mended.
            if one.status == "failed" and not one.needs_load and plan.may_load(one):
                self._record(replace(outcome, rows=0, rejected_rows=one.rejected_rows, error=printable(str(one.error))))
            elif one.delivery in copied:
                self._record(outcome)


def _with_status_of(one: Delivery, outcome: Outcome) -> Outcome:
    if outcome.status == "failed":
        mended = one.corrected or (one.status in ("superseded", "withdrawn") and not one.data)
        return replace(outcome, status=one.status) if mended else outcome
    return replace(outcome, status=one.status)


def _log(report: Report) -> None:
    for outcome in report.outcomes:
        for warning in outcome.warnings:
            log.warning("%s: %s: %s", outcome.feed, printable(outcome.file), warning)
    for warning in report.warnings:
        log.warning("%s", printable(warning))
    for outcome in report.failed:
        log.error("%s: %s", outcome.feed, outcome.error)
    for error in report.errors:
        log.error("%s", printable(error))
