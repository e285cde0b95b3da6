"""Runs the work of several feeds on one pool of threads. A fault stops only what it touches."""

import logging
import random
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace

from appendload.config import Config
from appendload.errors import DataError, StoreError, UsageError, describe_bug, memory_errors
from appendload.ledger import Delivery
from appendload.ledger.acceptances import accepted_at
from appendload.memory import threads_within
from appendload.parallel import cores, each
from appendload.report import Outcome, Report
from appendload.run.cluster import Cluster, open_cluster
from appendload.run.feed_plan import FeedPlan
from appendload.run.feed_run import FeedRun, Task
from appendload.run.job import Job
from appendload.run.mending import refuse_if_nothing_matches
from appendload.run.recording import record_config
from appendload.scratch import clear_after_dead_processes
from appendload.sources.base import NotCopied
from appendload.store import Lake
from appendload.store.base import Unreachable
from appendload.text import chosen, of_supplier, printable

log = logging.getLogger(__name__)

_MANY = 100
_GIVE_UP_AFTER = 5  # Deliveries of one supplier in a row that met an outage.


def default_workers(config: Config) -> int:
    """Enough to keep the cores busy while some threads wait for a disk or the network, if memory allows."""
    return threads_within(config.memory_limit, min(cores() + (4 if config.lake.is_s3 else 1), 16))


class Runner:
    """One run. Call `dry_run`; or `run`, then `settle` for each plan, then `close`."""

    def __init__(self, config: Config, lake: Lake, job: Job) -> None:
        self._config, self._lake, self._job = config, lake, job
        self.report = Report()
        self._outcomes: dict[tuple[str, str], Outcome] = {}
        self._outages = Counter[tuple[str, str | None]]()
        self._total = 0
        self._sources = ExitStack()

    def dry_run(self, feeds: list[str]) -> Report:
        with self._sources:
            plans = self._plans(feeds)
        for plan in plans:
            plan.make_pipelines()  # For the mistakes in the config that it finds.
            self.report.outcomes += [*map(plan.planned, plan.files.to_fetch), *map(plan.planned, plan.to_load)]
        return self.report

    def run(self, feeds: list[str]) -> list[FeedPlan]:
        """Returns the plans that were carried out."""
        with self._sources, open_cluster(self._job.dask) if self._job.dask else nullcontext() as cluster:
            return self._run(feeds, cluster)

    def close(self) -> Report:
        clear_after_dead_processes()
        self.report.outcomes = sorted(
            self._outcomes.values(), key=lambda outcome: (outcome.feed, outcome.supplier or "", outcome.file)
        )
        _log(self.report)
        return self.report

    def _plans(self, names: list[str]) -> list[FeedPlan]:
        def plan(name: str) -> FeedPlan | None:
            with self.alone(name):
                return FeedPlan(self._config, self._lake, name, self._job, self.report, self._sources)
            return None

        if self._job.mended and len(names) != 1:
            raise UsageError("--mended needs the name of one feed.")
        if asked := self._job.selection.suppliers:
            names = [name for name in names if self._config.feed(name).has_suppliers]
        for feed in map(self._config.feed, names):
            if not (self._job.copy and feed.source.watermark):  # For those, the source checks the bounds.
                self._job.selection.bounds(feed)
        self._lake.check_format()
        plans = {
            feed_plan.name: feed_plan
            for feed_plan in each(plan, names, self._job.workers or default_workers(self._config))
            if feed_plan
        }
        if asked and not self.report.errors:
            chosen(asked, sorted({supplier for plan in plans.values() for supplier in plan.suppliers()}), "supplier")
        if self._job.only and not self.report.errors and not self._outcomes:
            refuse_if_nothing_matches([*plans.values()], self._job.only)
        return [plans[name] for name in names if name in plans]

    def _run(self, names: list[str], cluster: Cluster | None) -> list[FeedPlan]:
        plans, runs = self._plans(names), []
        prepared = [plan.make_pipelines() for plan in plans]  # A wrong config is refused before anything is written.
        has_work = not all(plan.is_idle for plan in plans)
        if self._lake.exists() or has_work:
            try:
                record_config(self._config, self._lake, names, look_again=has_work)
            except StoreError as error:
                self.report.add_outage(None, None, str(error))
                return []
        for plan, pipelines in zip(plans, prepared, strict=True):
            with self.alone(plan.name):
                plan.ledger.log.start()
                runs.append(FeedRun(plan, pipelines, cluster))
        self._total = sum(len(run.plan.files.to_fetch) + len(run.plan.to_load) for run in runs)

        # On a cluster, each of our threads only waits for one of theirs.
        workers = self._job.workers or (2 * cluster.threads if cluster else default_workers(self._config))
        for tasks_of in (FeedRun.first_round, FeedRun.second_round):
            goes_on = self._round([task for run in runs for task in tasks_of(run)], workers)
            runs = [run for run in runs if self._commit(run.plan)]
            if not goes_on:
                break
        return [run.plan for run in runs]

    def _commit(self, plan: FeedPlan) -> bool:
        """False if it fails. The files whose entries were waiting are then reported as not done."""
        with self.alone(plan.name):
            plan.ledger.commit()
            return True
        for name, _ in plan.ledger.waiting.batch():
            if outcome := self._outcomes.get(about := (plan.name, name.partition(".")[0])):
                self._outcomes[about] = replace(outcome, status="to load", rows=None, error="It was not recorded.")
        return False

    @contextmanager
    def alone(self, feed: str) -> Iterator[None]:
        """A fault in the block goes into the report."""
        try:
            with memory_errors():
                yield
        except StoreError as error:
            self.report.add_outage(feed, None, str(error))
        except DataError as error:
            self._record(Outcome(feed=feed, file="", delivery="", status="failed", error=str(error)))

    def _round(self, tasks: list[Task], workers: int) -> bool:
        """False if the run should stop."""
        if len(tasks) > _MANY and not self._job.fail_fast:  # Racing loaders then seldom do the same file at once.
            random.shuffle(tasks)
        with closing(each(self._attempt, tasks, workers)) as outcomes:
            for outcome in filter(None, outcomes):
                self._record(outcome)
                if self._job.fail_fast and outcome.error:
                    self.report.warnings.append("Stopped at the first failure. The next run does the rest.")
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
            fault = str(error)
            self.report.add_outage(feed, supplier, f"{file}: {fault}")
        except CancelledError:
            raise
        except Exception as error:
            log.exception("%s: %s met a bug in appendload", feed, printable(file))
            fault = describe_bug(error)
            self.report.bugs.append(printable(f"{feed}: {of_supplier(supplier)}{file}: {fault}"))
        return replace(task.planned, error=printable(fault))

    def _record(self, outcome: Outcome) -> None:
        self._outcomes[outcome.feed, outcome.delivery] = outcome
        self._total = max(self._total, len(self._outcomes))
        log.info("%s: %s: %s (%.1f s)", outcome.feed, printable(outcome.file), outcome.status, outcome.seconds)
        if self._job.progress:
            self._job.progress(outcome, len(self._outcomes), self._total)

    def worked_on(self, feed_name: str) -> set[str]:
        return {delivery for feed, delivery in self._outcomes if feed == feed_name}

    def settle(self, plan: FeedPlan, known: list[Delivery]) -> None:
        """Report each delivery with the status that it has now that all the others are in."""
        copied = {file.delivery for file in plan.files.to_fetch}
        for delivery in known:
            is_failed = delivery.status == "failed" and delivery.delivery != self._job.mended
            if is_failed and accepted_at(plan.ledger, "failed", delivery.supplier, delivery.delivery):
                self._outcomes.pop((plan.name, delivery.delivery), None)
                continue
            if outcome := self._outcomes.get((plan.name, delivery.delivery)):
                self._outcomes[plan.name, delivery.delivery] = _with_status_of(delivery, outcome)
                continue
            outcome = replace(plan.planned(delivery), status=delivery.status)
            # An empty snapshot is not read again, but like any failed file it is reported until it is mended.
            if delivery.status == "failed" and not delivery.needs_load and plan.may_load(delivery):
                self._record(
                    replace(outcome, rows=0, rejected_rows=delivery.rejected_rows, error=printable(str(delivery.error)))
                )
            elif delivery.delivery in copied:
                self._record(outcome)


def _with_status_of(delivery: Delivery, outcome: Outcome) -> Outcome:
    if outcome.status == "failed":
        mended = delivery.corrected or (
            delivery.status in ("superseded", "withdrawn", "retracted") and not delivery.data
        )
        return replace(outcome, status=delivery.status) if mended else outcome
    return replace(outcome, status=delivery.status)


def _log(report: Report) -> None:
    for outcome in report.outcomes:
        for warning in outcome.warnings:
            log.warning("%s: %s: %s", outcome.feed, printable(outcome.file), warning)
    for warning in report.warnings:
        log.warning("%s", printable(warning))
    for outcome in report.failed:
        log.error("%s: %s", outcome.feed, outcome.error)
    for hold in report.held:
        log.error("%s: %s", hold["feed"], printable(hold["message"]))
    for error in report.errors:
        log.error("%s", printable(error))
