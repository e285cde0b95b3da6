"""All that the person on call should know, for the status page, the metrics and the alerts.

It is what `check` finds, what `status` reports, and what has gone from the lake.
"""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from appendload import hashes
from appendload.ledger import Delivery
from appendload.monitor.check import check_in_detail
from appendload.monitor.commands import explain_command, feed_command, retry_command
from appendload.monitor.findings.held import REASON_OF
from appendload.monitor.lost import lost_deliveries, stored_rows
from appendload.monitor.status import table_statuses
from appendload.query import FeedQueries, Session
from appendload.query.own_views import sql_files
from appendload.refusal import Refusal
from appendload.results import Finding
from appendload.text import counted, of_supplier, some

_WORST_FIRST = ("lake", "lost", "config", "broken", "outage", *REASON_OF, "failed", "missing")


@dataclass(frozen=True)
class Problem:
    """A finding, or something like one. A note is worth seeing, and wakes nobody."""

    id: str
    name: str
    message: str
    command: str | None
    feed: str | None = None
    supplier: str | None = None
    deliveries: tuple[Delivery, ...] = ()
    is_note: bool = False
    can_be_accepted: bool = False
    refusal: Refusal | None = None
    """If it is about a file that failed."""

    @property
    def rank(self) -> tuple[bool, int]:
        """The least is the worst."""
        return self.is_note, _WORST_FIRST.index(self.name) if self.name in _WORST_FIRST else len(_WORST_FIRST)

    def as_finding(self) -> Finding:
        return Finding(
            feed=self.feed,
            check_name=self.name,
            message=self.message,
            command=self.command,
            id=self.id,
            supplier=self.supplier,
        )


def id_of(*facts: object) -> str:
    return hashes.of_value(list(facts), 10)


def problems(session: Session, at: datetime) -> list[Problem]:
    found = of_feeds(session, session.feed_names, at)
    for queries in session.all_feeds():
        found += lost_rows(queries, stored_rows(queries.ledger))
    return worst_first([*found, *of_own_sql(session, at)])


def worst_first(found: Iterable[Problem]) -> list[Problem]:
    return sorted(found, key=lambda problem: problem.rank)


def of_feeds(session: Session, feed_names: list[str], at: datetime) -> list[Problem]:
    """Of one kind, the newest first."""
    feeds = session.all_feeds(feed_names)
    found = [*_findings(session, at, feeds, set(feed_names))][::-1]
    for queries in feeds:
        found += _notes(queries, [problem for problem in found if problem.feed == queries.name])
    return found


def no_lake(session: Session) -> Problem:
    message = (
        f"There is no lake at {session.lake.store.url}. If there was one, mount or restore it before anything runs. "
        "Otherwise the first run makes it."
    )
    return Problem(id_of("lake"), "lake", message, "appendload plan")


def _findings(session: Session, at: datetime, feeds: list[FeedQueries], only: set[str]) -> Iterator[Problem]:
    known = {(queries.name, delivery.delivery): delivery for queries in feeds for delivery in queries.deliveries}
    for finding, ids in check_in_detail(session, at, only=only):
        feed, name, command = finding["feed"], finding["check_name"], finding["command"]
        if not command:
            own = session.config.folder / "checks" / f"{name}.sql"
            command = f"appendload sql < {shlex.quote(str(own))}" if own.is_file() else "appendload check"
        about = tuple(known[feed, delivery_id] for delivery_id in ids if feed and (feed, delivery_id) in known)
        problem = Problem(finding["id"], name, finding["message"], command, feed, finding["supplier"], about)
        refusal = session.feed(feed).refusal_of(about[0]) if feed and about else None
        yield replace(problem, can_be_accepted=True, refusal=refusal)


def lost_rows(queries: FeedQueries, there: set[str]) -> list[Problem]:
    if not (lost := lost_deliveries(queries.ledger, queries.feed, queries.deliveries, there)):
        return []
    message = (
        f"the lake has lost the rows of {some(delivery.path for delivery in lost)}, so queries that need them fail."
    )
    command = f"appendload verify {queries.name} --deep --repair"
    return [Problem(id_of("lost", queries.name), "lost", message, command, queries.name, deliveries=tuple(lost))]


def _notes(queries: FeedQueries, findings: list[Problem]) -> Iterator[Problem]:
    """What `status` shows though `check` does not: it is accepted, or young, or within a limit that the config sets."""
    feed, said = queries.name, {(problem.name, problem.supplier) for problem in findings}
    said_to_fail = {about.delivery for problem in findings if problem.name == "failed" for about in problem.deliveries}

    def note(name: str, supplier: str | None, message: str, command: str, about: list[Delivery]) -> Problem:
        identity = id_of(name, feed, supplier, [delivery.delivery for delivery in about[:1]])
        return Problem(identity, name, of_supplier(supplier) + message, command, feed, supplier, tuple(about), True)

    if not queries.deliveries and not findings:
        yield note("empty", None, "nothing has been delivered yet.", f"appendload plan {feed}", [])
    for group in queries.groups:
        for supplier, known in group.by_supplier.items():
            for delivery in known[::-1]:
                if (
                    delivery.error
                    and (delivery.stale or delivery.status == "failed")
                    and delivery.delivery not in said_to_fail
                ):
                    yield note(
                        "failed",
                        supplier,
                        delivery.error,
                        retry_command(feed, queries.feed, delivery, known),
                        [delivery],
                    )
            if rejecting := [
                delivery for delivery in known[::-1] if delivery.status == "loaded" and delivery.rejected_rows
            ]:
                rows = counted(sum(delivery.rejected_rows or 0 for delivery in rejecting), "row")
                message = (
                    f"{rows} rejected under max_bad_rows, in {some((delivery.file for delivery in rejecting), 3)}."
                )
                yield note("rejected", supplier, message, explain_command(feed, rejecting[0].delivery), rejecting)
            for name, verb, state, about in (
                (
                    "pending",
                    "load",
                    "copied but not loaded",
                    [delivery for delivery in known if delivery.status == "pending"],
                ),
                (
                    "stale",
                    "reprocess",
                    "loaded under an older contract",
                    [delivery for delivery in known if delivery.stale],
                ),
            ):
                if about and (name, supplier) not in said:
                    message = f"{counted(len(about), 'delivery')} {state}."
                    yield note(name, supplier, message, feed_command(verb, feed, supplier), about)
    for supplier, warning in queries.incomplete_batches.items():
        if ("incomplete", supplier) not in said:
            message = warning.removeprefix(of_supplier(supplier))
            yield note("incomplete", supplier, message, f"appendload status {feed}", [])


def of_own_sql(session: Session, at: datetime, with_tables: bool = True) -> Iterator[Problem]:
    checks = {f"checks/{path.name}" for path in sql_files(session.config.folder / "checks")}
    yield from _findings(session, at, [], checks)
    with Session.without_data(session.config) as trial:
        trial.bind(*trial.own.paths)
        for view, fault in trial.faults_of_views.items():
            yield Problem(id_of("view", view), "broken", fault, "appendload status")
    for table in table_statuses(session) if with_tables else ():
        if table["out_of_date"]:
            message = f"table {table['name']} is out of date."
            command = f"appendload materialize {table['name']}"
            yield Problem(id_of("table", table["name"]), "table", message, command, is_note=True)
