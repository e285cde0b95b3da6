"""The end of one feed's run: the final statuses, the findings that its files raise, compaction and erasures."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from appendload.errors import AppendloadError, memory_errors
from appendload.export.view_file.stored import ViewFileState, state_of
from appendload.ledger import Delivery, Ledger, deliveries_and_warnings
from appendload.ledger.acceptances import accepted_at
from appendload.ledger.erasures import erasures_in, stale_caches, why_unfinished
from appendload.report import Report
from appendload.run.feed_plan import FeedPlan
from appendload.run.job import Job
from appendload.run.mending import retract_if_replaced
from appendload.run.runner import Runner
from appendload.sources import source_owners

if TYPE_CHECKING:
    from appendload.query import Session

log = logging.getLogger(__name__)


def finish_run(runner: Runner, plan: FeedPlan, job: Job) -> tuple[Ledger, bool]:
    """Returns the ledger as it is now, and whether the feed's `views.duckdb` is known to be up to date."""
    worked_on = runner.worked_on(plan.name)
    if job.mended and (news := retract_if_replaced(plan, plan.ledger, job.mended)):
        runner.report.warnings.append(f"{plan.name}: {news}")
    with _LastSteps(plan, job, runner.report) as steps:
        before = (
            state_of(steps.ledger)
            if plan.is_idle and not job.mended
            else ViewFileState(is_up_to_date=False, may_have_holds=True)
        )
        runner.settle(plan, steps.deliveries())
        steps.warn_of_findings(worked_on)
        if before.may_have_holds:
            steps.report_holds()
        steps.compact()
        steps.note_for_next_run()
    ledger = steps.ledger
    if plan.is_idle and plan.was_settled:
        may_need_a_sweep = bool(ledger.cache.erasure and stale_caches(ledger))
    else:
        may_need_a_sweep = bool(erasures_in(ledger))
    if may_need_a_sweep:
        from appendload.erase.erase import finish_after_run

        copied = worked_on.intersection(file.delivery for file in plan.files.to_fetch)
        runner.report.warnings += finish_after_run(plan.config, ledger, copied)
        ledger = Ledger(ledger.lake, plan.name)
    return ledger, before.is_up_to_date and not steps.may_have_written and not may_need_a_sweep


class _LastSteps(ExitStack):
    """They share one session, which is opened only if one of them needs it."""

    def __init__(self, plan: FeedPlan, job: Job, report: Report) -> None:
        super().__init__()
        self._plan, self._job, self._report = plan, job, report
        self._opened: Session | None = None
        self._is_settled = False
        self.may_have_written = False
        self.ledger = plan.ledger.again(ask_store=False)

    def _session(self) -> "Session":
        from appendload.query import Session

        if not self._opened:
            self._opened = self.enter_context(Session(self._plan.config, self.ledger.lake, ledgers=[self.ledger]))
        return self._opened

    @contextmanager
    def _only_warning(self, what_is_lost: str) -> Iterator[None]:
        try:
            with memory_errors():
                yield
        except AppendloadError as error:
            self._is_settled = False
            self._report.warnings.append(f"{self._plan.name}: {what_is_lost}: {error}")

    def deliveries(self) -> list[Delivery]:
        """With the statuses that they have now. None of them, if the run cannot have anything to say."""
        plan, loads = self._plan, self._job.load != "nothing"
        if plan.is_idle and plan.was_settled:
            return []
        self._is_settled = loads
        if loads and any(own.rule.when_removed == "withdraw" for own in plan.feed.with_suppliers):
            self._compare_removed()
        if plan.is_idle or not plan.loads:
            deliveries, warnings = deliveries_and_warnings(self.ledger, plan.feed)
        else:
            queries = self._session().feed(plan.name)
            deliveries, warnings = queries.deliveries, queries.incomplete_batches
        self._report.warnings += [
            f"{plan.name}: {warning}"
            for supplier, warning in warnings.items()
            if loads and self._job.selection.has_supplier(supplier)
        ]
        if warnings or any(map(self._is_unsettled, deliveries)):
            self._is_settled = False
        return deliveries

    def _is_unsettled(self, delivery: Delivery) -> bool:
        if delivery.status == "failed":
            return not accepted_at(self.ledger, "failed", delivery.supplier, delivery.delivery)
        return delivery.needs_load

    def _compare_removed(self) -> None:
        from appendload.run.restated import record_restated

        if self.ledger.of_kind("removed"):
            with (
                self._only_warning("parts that have gone were not compared with the new ones"),
                self._session().errors(),
            ):
                recorded = [record_restated(group) for group in self._session().feed(self._plan.name).groups]
                if any(recorded):  # The session's views are out of date.
                    self.ledger, self._opened, self.may_have_written = self.ledger.again(ask_store=False), None, True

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
        if not plan.loads or job.shard or not self.ledger.entries():
            return
        from appendload.monitor.check import holds_of

        with self._only_warning("its holds were not looked at, so run `appendload check`"):
            found = holds_of(self._session(), plan.name)
            self._report.held += [hold for hold in found if job.selection.has_supplier(hold["supplier"])]

    def compact(self) -> None:
        """Of shards that run together, only the first compacts."""
        plan, job, ledger = self._plan, self._job, self.ledger
        if not job.compact or job.load == "nothing" or self._report.exit_code > 1 or (job.shard and job.shard[0]):
            return
        with self._only_warning("it was not compacted, so queries may be slower"):
            if ledger.number and not ledger.memo.get("compacted", stamp := ledger.stamp(plan.feed.digest)):
                from appendload.run.compact import compact_in

                self.may_have_written = True
                compact_in(self._session(), ledger, only_if_it_pays=True)
                ledger.memo.note("compacted", stamp, True)

    def note_for_next_run(self) -> None:
        """So that it need not read the ledger to find that it has nothing to do; and what the page says of sources."""
        ledger, plan = self.ledger, self._plan
        if not ledger.number:
            return
        with self._only_warning("the next run will have to read the whole ledger"):
            owners = {owner or "" for owner in source_owners(plan.feed)}
            first_warnings = {owner: " ".join(texts[:3]) for owner, texts in plan.warnings.items()}
            for topic, news in (("outages", plan.outages), ("warnings", first_warnings)):
                said = (ledger.memo.get(topic, "") or {}) | news
                ledger.memo.note(
                    topic, "", {owner: text for owner, text in said.items() if text and owner in owners} or None
                )
            if self._is_settled and not why_unfinished(ledger, plan.feed):
                ledger.memo.note("settled", ledger.stamp(plan.feed.digest), True)
            if plan.listing and ledger.log is plan.ledger.log and plan.has_copied_all and self._report.exit_code <= 1:
                ledger.memo.note("listing", ledger.stamp(plan.feed.digest, plan.listing), True)
            ledger.memo.save()
