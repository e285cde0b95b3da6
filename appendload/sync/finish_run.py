"""The end of one feed's run: the final statuses, the findings that its files raise, compaction and erasures."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

from appendload.errors import AppendloadError, memory_errors
from appendload.export.view_file.stored import ViewFileState, state_of
from appendload.ledger import Delivery, Ledger, deliveries_and_warnings
from appendload.ledger.entries import subjects
from appendload.ledger.erasures import erasures_in
from appendload.ledger.pack import UNPACKED, packed_count
from appendload.report import Report
from appendload.run.feed_run import FeedPlan
from appendload.run.job import Job
from appendload.run.runner import Runner

if TYPE_CHECKING:
    from appendload.query import Session

log = logging.getLogger(__name__)


def finish_run(runner: Runner, plan: FeedPlan, job: Job) -> bool:
    """Returns whether the feed's `views.duckdb` is known to be up to date."""
    worked_on = runner.worked_on(plan.name)
    before = state_of(plan.ledger) if plan.is_idle else ViewFileState(is_up_to_date=False, may_have_holds=True)
    with _LastSteps(plan, job, runner.report) as steps:
        runner.settle(plan, steps.deliveries())
        steps.warn_of_findings(worked_on)
        if before.may_have_holds:
            steps.report_holds()
        steps.compact()
    if erasures_in(plan.ledger):
        from appendload.erase.erase import finish_after_run

        copied = worked_on.intersection(file.delivery for file in plan.files.to_fetch)
        runner.report.warnings += finish_after_run(plan.config, plan.ledger, copied)
    return before.is_up_to_date and not steps.may_have_written and not erasures_in(plan.ledger)


class _LastSteps(ExitStack):
    """They share one session, which is opened only if one of them needs it."""

    def __init__(self, plan: FeedPlan, job: Job, report: Report) -> None:
        super().__init__()
        self._plan, self._job, self._report = plan, job, report
        self._opened: Session | None = None

    @property
    def may_have_written(self) -> bool:
        return self._opened is not None or bool(self._plan.files.answers)

    def _session(self) -> "Session":
        from appendload.query import Session

        config, ledger = self._plan.config, self._plan.ledger
        self._opened = self._opened or self.enter_context(Session(config, ledger.lake, ledgers=[ledger]))
        return self._opened

    @contextmanager
    def _only_warning(self, what_is_lost: str) -> Iterator[None]:
        try:
            with memory_errors():
                yield
        except AppendloadError as error:
            self._report.warnings.append(f"{self._plan.name}: {what_is_lost}: {error}")

    def deliveries(self) -> list[Delivery]:
        """With the statuses that they have now. None of them, if the run cannot have anything to say."""
        plan, loads = self._plan, self._job.load != "nothing"
        rules = [own.rule for own in plan.feed.with_suppliers]
        if loads and any(rule.when_removed == "withdraw" for rule in rules):
            self._compare_removed()
        if plan.is_idle and not any(rule.covers for rule in rules):
            return []
        if plan.is_idle or not plan.loads:
            deliveries, warnings = deliveries_and_warnings(plan.ledger, plan.feed)
        else:
            queries = self._session().feed(plan.name)
            deliveries, warnings = queries.deliveries, queries.incomplete_batches
        self._report.warnings += [
            f"{plan.name}: {warning}"
            for supplier, warning in warnings.items()
            if loads and self._job.selection.has_supplier(supplier)
        ]
        return deliveries

    def _compare_removed(self) -> None:
        from appendload.run.restated import record_restated

        if self._plan.files.removals or subjects(self._plan.ledger.names, "seen"):
            with (
                self._only_warning("parts that have gone were not compared with the new ones"),
                self._session().errors(),
            ):
                recorded = [record_restated(group) for group in self._session().feed(self._plan.name).groups]
                if any(recorded):
                    self._opened = None  # Its views are out of date.
                    self._session()

    def warn_of_findings(self, worked_on: set[str]) -> None:
        plan = self._plan
        deliveries = frozenset(worked_on).union(entry["delivery"] for entry in plan.files.removals)
        if deliveries and plan.loads:
            from appendload.monitor.check import raised_by

            started = time.monotonic()
            with self._only_warning("its new files were not checked, so run `appendload check`"):
                self._report.warnings += [
                    f"{plan.name}: {finding['check_name']}: {finding['message']} [{finding['id']}]"
                    for finding in raised_by(self._session(), plan.name, deliveries)
                ]
            log.debug("%s: looked for findings in %.3f s", plan.name, time.monotonic() - started)

    def report_holds(self) -> None:
        """A shard reports none. Its fellows may still be loading the files between those that it compares."""
        plan, job = self._plan, self._job
        if not plan.loads or job.shard or not plan.ledger.entries():
            return
        from appendload.monitor.check import holds_of

        with self._only_warning("its holds were not looked at, so run `appendload check`"):
            found = holds_of(self._session(), plan.name)
            self._report.held += [hold for hold in found if job.selection.has_supplier(hold["supplier"])]

    def compact(self) -> None:
        """Of shards that run together, only the first compacts."""
        plan, job = self._plan, self._job
        if not job.compact or job.load == "nothing" or self._report.exit_code > 1 or (job.shard and job.shard[0]):
            return
        with self._only_warning("it was not compacted, so queries may be slower"):
            if not plan.is_idle or _caches_may_be_behind(plan.ledger):
                from appendload.run.compact import compact_in

                compact_in(self._session(), plan.ledger, only_if_it_pays=True)


def _caches_may_be_behind(ledger: Ledger) -> bool:
    """Though there is nothing to load: many entries are unpacked, or a retraction may have spoiled the checkpoint."""
    if len(ledger.names) - packed_count(ledger.cache) >= UNPACKED:
        return True
    built = [stored.modified for stored in ledger.cache.listing if "/checkpoint-" in stored.key]
    marks = (ledger.get(name) for name in ledger.names if ".mark." in name)
    return bool(built) and any(datetime.fromisoformat(mark["written_at"]) > max(built) for mark in marks)
