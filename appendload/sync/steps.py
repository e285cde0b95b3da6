"""Does the steps of a sync in order. A fault stops only its own step, and becomes an alert."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from appendload import times
from appendload.config import Config
from appendload.errors import BUG_EXIT_CODE, AppendloadError, describe_bug, memory_errors
from appendload.ledger import Ledgers
from appendload.monitor.alerts import Alert, Observed, alert_for
from appendload.monitor.commands import feed_command
from appendload.monitor.problem import Problem, id_of
from appendload.query.own_views import OwnViews
from appendload.report import Report
from appendload.results import Materialized, Published, Sync
from appendload.rule import name
from appendload.run.job import Job
from appendload.run.recording import refuse_if_outdated
from appendload.store import Lake
from appendload.sync.alerting import alert
from appendload.sync.checking import check_in_sync
from appendload.sync.downstream import materialize_tables, open_session, publish_targets
from appendload.sync.known_lakes import refuse_if_gone
from appendload.sync.running import run_in_known_lake

log = logging.getLogger(__name__)
_CAUSES = {1: "bad data, or a finding that holds it back", 2: "wrong config or SQL", 3: "an outage", 4: "a bug"}


class OneSync:
    """Call `do` once."""

    def __init__(self, config: Config, lake: Lake, feeds: list[str], job: Job) -> None:
        self._config, self._lake, self._feeds, self._job = config, lake, feeds, job
        self._ledgers = Ledgers(lake)
        self._is_for_all = len(feeds) == len(config.feeds)
        self._alerts: list[Alert] = []
        self._began: dict[str, str] = {}
        self._result = Sync(run=Report(), tables=[], findings=[], published=[], alerts=0, errors=[], exit_code=0)

    def do(self) -> Sync:
        result, lake_fault = self._result, self._reach_the_lake()
        steps = {"run": self._run, "materialize": self._materialize, "check": self._check, "publish": self._publish}
        for step, work in () if lake_fault else steps.items():
            with self._alone(step):
                work(times.iso(times.now()))
        result["alerts"], faults = alert(self._config, self._lake, Observed(self._alerts, self._began), lake_fault)
        for fault in faults:
            result["errors"].append(str(fault))
            self._note(fault.exit_code)
        return result

    def _note(self, exit_code: int) -> None:
        self._result["exit_code"] = max(self._result["exit_code"], exit_code)

    def _reach_the_lake(self) -> AppendloadError | None:
        try:
            self._config.refuse_if_from_lake("change the lake")
            refuse_if_gone(self._config, self._lake)
            refuse_if_outdated(self._config, self._lake)
        except AppendloadError as error:
            return error
        return None

    @contextmanager
    def _alone(self, step: str) -> Iterator[None]:
        scope = " ".join([step, "for", *(["all"] if self._is_for_all else sorted(self._feeds))])
        self._began[scope] = times.iso(times.now())
        try:
            with memory_errors():
                yield
            return
        except AppendloadError as error:
            message, code = str(error), error.exit_code
        except Exception as error:
            log.exception("The step %s met a bug in appendload", step)
            message, code = describe_bug(error), BUG_EXIT_CODE
        self._result["errors"].append(f"{step}: {message}")
        self._fault(scope, step, f"appendload {step}", message, code)

    def _fault(self, scope: str, work: str, command: str, message: str, code: int) -> None:
        """A database's or DuckDB's own words may quote a cell, so they are sent only if values are asked for."""
        self._note(code)
        problem = Problem(id_of(scope), "outage" if code == 3 else "stopped", f"{work}: {message}", command)
        self._alerts.append(alert_for(self._config, problem, scope, f"{work} was stopped by {_CAUSES[code]}."))

    def _run(self, began: str) -> None:
        report = self._result["run"] = run_in_known_lake(
            self._config, self._lake, self._feeds, self._job, self._ledgers
        )
        self._note(report.exit_code)
        for feed in self._feeds:
            self._began[scope := f"run {feed}"] = began
            for outage in report.outages:
                if outage.feed in (feed, None):
                    self._outage(scope, feed, outage.supplier, outage.message)
            if bug := next((bug for bug in report.bugs if bug.startswith(f"{feed}: ")), None):
                self._fault(scope, f"the run of {feed}", f"appendload run {feed} --debug", bug, BUG_EXIT_CODE)

    def _outage(self, scope: str, feed_name: str, supplier: str | None, error: str) -> None:
        """One for each supplier, however many of its files met it."""
        feed = self._config.feeds[feed_name]
        command = feed_command("run", feed_name, supplier)
        problem = Problem(id_of("outage", feed_name, supplier), "outage", error, command, feed_name, supplier)
        plain = "its database could not be read." if feed.source.is_database else error
        self._alerts.append(alert_for(self._config, problem, scope, plain))

    def _reading_the_feeds(self, views: dict[str, str]) -> list[str]:
        """The names whose views read a feed of this sync."""
        own = OwnViews(self._config)
        return [
            wanted
            for wanted, view in views.items()
            if self._is_for_all or set(own.feeds_read_by(f"from {name(view)}")).intersection(self._feeds)
        ]

    def _materialize(self, began: str) -> None:
        if tables := self._reading_the_feeds({table: table for table in self._config.tables}):
            self._result["tables"] = materialize_tables(self._config, self._lake, tables, self._ledgers)
        self._note_each("materialize", self._result["tables"], began)

    def _publish(self, began: str) -> None:
        if targets := self._reading_the_feeds(
            {target: publication.view for target, publication in self._config.publish.items()}
        ):
            self._result["published"] = publish_targets(self._config, self._lake, targets, self._ledgers)
        self._note_each("publish", self._result["published"], began)

    def _note_each(self, verb: str, results: list[Materialized] | list[Published], began: str) -> None:
        for table in results:
            self._began[scope := f"{verb} {table['name']}"] = began
            if table["error"]:
                self._fault(scope, scope, f"appendload {scope}", table["error"], table["exit_code"])

    def _check(self, began: str) -> None:
        with open_session(self._config, self._lake, self._feeds, ledgers=self._ledgers) as session:
            found, unwell = check_in_sync(session, times.now())
        self._result["run"].warnings += unwell
        self._result["findings"] = [problem.as_finding() for problem in found]
        self._note(int(bool(found)))
        self._alerts += [alert_for(self._config, problem, f"check {problem.feed or '*'}") for problem in found]
        # The user's own checks may read any feed, so only a sync of them all can tell that one has cleared.
        checked = [*self._feeds, "*"] if self._is_for_all else self._feeds
        self._began |= {f"check {feed}": began for feed in checked}
