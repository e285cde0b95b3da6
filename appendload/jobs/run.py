"""Runs the work of several feeds on one pool of threads. A fault stops only what it touches."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from appendload.config import Config, DatabaseTable, Feed
from appendload.errors import AppendloadError, DataError, StoreError, UsageError
from appendload.extract import NotCopied
from appendload.jobs.cluster import Cluster, open_cluster
from appendload.jobs.work import FeedWork, Job, Task
from appendload.ledger import state_of
from appendload.ledger.pack import packed_count
from appendload.parallel import cores, each
from appendload.report import Outcome, Report
from appendload.store import Lake
from appendload.store.base import Unreachable
from appendload.text import printable

Progress = Callable[[Outcome, int, int], None]
_MANY = 100
_GIVE_UP_AFTER = 5  # Deliveries of one feed in a row that met an outage.


def default_workers(config: Config) -> int:
    """Enough to keep the cores busy while some threads wait for a disk or the network."""
    return min(cores() + (4 if config.lake.is_s3 else 1), 16)


def _work_for(feed: Feed) -> type[FeedWork]:
    if not isinstance(feed.source.location, DatabaseTable):
        return FeedWork
    from appendload.jobs.table_work import TableWork

    return TableWork


class Run:
    def __init__(
        self, config: Config, lake: Lake, job: Job, workers: int | None, fail_fast: bool, progress: Progress | None
    ) -> None:
        if workers is not None and workers < 1:
            raise UsageError("workers must be at least 1.")
        self.config, self.lake, self.job, self.fail_fast, self.progress = config, lake, job, fail_fast, progress
        self._asked, self.workers = workers, workers or default_workers(config)
        self.report = Report()
        self._outcomes: dict[tuple[str, str], Outcome] = {}
        self._outages = Counter[str]()
        self._total = 0

    def plan(self, feeds: Iterable[str]) -> list[FeedWork]:
        def planned(name: str) -> FeedWork | None:
            with self._alone(name):
                return _work_for(self.config.feeds[name])(self.config, self.lake, name, self.job, self.report)
            return None

        names = list(feeds)
        for name in names:
            if not (self.job.copy and self.config.feeds[name].source.watermark):
                self.job.selection.bounds(self.config.feeds[name])
        self.lake.check_format()
        works = sorted(filter(None, each(planned, names, self.workers)), key=lambda work: names.index(work.name))
        for work in works:
            work.prepare()
        return works

    def dry(self, feeds: Iterable[str]) -> Report:
        for work in self.plan(feeds):
            self.report.outcomes += [task.planned for task in work.first_round() + work.second_round()]
        return self.report

    def run(self, feeds: Iterable[str]) -> Report:
        if not self.job.dask:
            return self._run(feeds, None)
        with open_cluster(self.job.dask, self.config) as cluster:
            self.workers = self._asked or 2 * cluster.threads  # Each of ours only waits for one of theirs.
            return self._run(feeds, cluster)

    def _run(self, feeds: Iterable[str], cluster: Cluster | None) -> Report:
        works = []
        for work in self.plan(feeds):
            with self._alone(work.name):
                work.begin()
                work.send = cluster.sender(work.courier) if cluster else None
                works.append(work)
        self._total = sum(work.copies + len(work.known) for work in works)
        if self._round([task for work in works for task in work.first_round()]):
            self._round([task for work in works for task in work.second_round()])
        for work in works:
            with self._alone(work.name):
                self._conclude(work)
            if self.job.compact and not self.report.errors:
                self._compact(work)
        self.report.outcomes = sorted(self._outcomes.values(), key=lambda outcome: (outcome.feed, outcome.file))
        return self.report

    @contextmanager
    def _alone(self, feed: str) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            self.report.errors.append(f"{feed}: {error}")
        except DataError as error:
            self._record(Outcome(feed=feed, file="", delivery="", status="failed", error=str(error)))

    def _round(self, tasks: list[Task]) -> bool:
        """False if the run should stop."""
        if len(tasks) > _MANY and not self.fail_fast:  # Racing loaders then seldom do the same file at once.
            random.shuffle(tasks)
        with closing(each(self._attempt, tasks, self.workers)) as outcomes:
            for outcome in filter(None, outcomes):
                self._record(outcome)
                if self.fail_fast and outcome.error:
                    self.report.warnings.append("Stopped at the first failure. The next run does the rest.")
                    return False
        return True

    def _attempt(self, task: Task) -> Outcome | None:
        feed, file = task.planned.feed, task.planned.file
        if self._outages[feed] >= _GIVE_UP_AFTER:
            return None
        try:
            outcome = task.do()
            self._outages[feed] = 0
            return outcome
        except NotCopied as reason:
            return replace(task.planned, warnings=(str(reason),))
        except DataError as error:
            return replace(task.planned, status="failed", error=f"{printable(file)}: {error}")
        except UsageError:
            raise
        except StoreError as error:
            self._outages[feed] += isinstance(error, Unreachable)
            fault = str(error)
        except Exception as error:
            fault = f"appendload has a bug ({type(error).__name__}: {error}). Nothing is lost. Please report it."
        self.report.errors.append(printable(f"{feed}: {file}: {fault}"))
        return replace(task.planned, error=printable(fault))

    def _record(self, outcome: Outcome) -> None:
        self._outcomes[outcome.feed, outcome.delivery] = outcome
        self._total = max(self._total, len(self._outcomes))
        if self.progress:
            self.progress(outcome, len(self._outcomes), self._total)

    def _conclude(self, work: FeedWork) -> None:
        """Report each delivery with the status that it has now that all the others are in."""
        if work.idle and not work.feed.rule.covers:
            return
        state = state_of(work.ledger, work.feed)
        if self.job.load != "nothing" and (held_back := state.newest_held_back()):
            self.report.warnings.append(f"{work.name}: {held_back}")
        copied = {offer.delivery for offer in work.new}
        for one in state.deliveries:
            outcome = self._outcomes.get((work.name, one.delivery))
            if outcome is None and one.delivery in copied:
                self._record(Outcome(feed=work.name, file=one.file, delivery=one.delivery, status=one.status))
            elif outcome and (outcome.status != "failed" or (one.status == "superseded" and not one.data)):
                self._outcomes[work.name, one.delivery] = replace(outcome, status=one.status)

    def _compact(self, work: FeedWork) -> None:
        """Of shards that run together, only the first does it. It changes no answer, so a fault is only a warning."""
        from appendload.jobs.compact import UNPACKED, compact

        ledger, shard = work.ledger, self.job.selection.shard
        if shard and shard[0]:
            return
        try:
            if not work.idle or len(ledger.names) - packed_count(ledger.derived) >= UNPACKED:
                compact(self.config, ledger, only_if_it_pays=True)
        except AppendloadError as error:
            self.report.warnings.append(f"{work.name}: it was not compacted, so queries may be slower: {error}")
