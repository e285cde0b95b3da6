"""All that the person on call should know, for the status page, the metrics and the alerts.

It is what `check` finds, what `status` reports, and what has gone from the lake.
"""

import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from appendload.ledger import Delivery
from appendload.monitor.check import check_in_detail
from appendload.monitor.harm import Harm
from appendload.monitor.lost import lost_deliveries, stored_rows
from appendload.monitor.notes import notes
from appendload.monitor.problem import Problem, id_of
from appendload.monitor.status import table_statuses
from appendload.query import FeedQueries, Session
from appendload.query.own_views import sql_files
from appendload.store.lake import Damaged
from appendload.text import some


def problems(session: Session, at: datetime) -> list[Problem]:
    found = of_feeds(session, session.feed_names, at)
    for queries in session.all_feeds():
        found += notes(queries, [problem for problem in found if problem.feed == queries.name], at)
        found += lost_rows(queries, stored_rows(queries.ledger))
    if not session.lake.exists():
        found = [_no_lake(session), *(problem for problem in found if problem.name != "empty")]
    return worst_first([*found, *of_own_sql(session, at)])


def worst_first(found: Iterable[Problem]) -> list[Problem]:
    return sorted(found, key=lambda problem: problem.rank)


def of_feeds(session: Session, feed_names: list[str], at: datetime) -> list[Problem]:
    """Their findings. Of one kind, the newest first."""
    return [*_findings(session, at, session.all_feeds(feed_names), set(feed_names))][::-1]


def _no_lake(session: Session) -> Problem:
    message = (
        f"There is no lake at {session.lake.store.url}. If there was one, mount or restore it before anything runs. "
        "Otherwise the first run makes it."
    )
    return Problem(id_of("lake"), "lake", message, "appendload plan")


def _findings(session: Session, at: datetime, feeds: list[FeedQueries], only: set[str]) -> Iterator[Problem]:
    known = {(queries.name, delivery.delivery): delivery for queries in feeds for delivery in queries.deliveries}
    for finding, ids, harm, meaning in check_in_detail(session, at, only=only):
        feed, name, command = finding["feed"], finding["check_name"], finding["command"]
        if not command:
            own = session.config.folder / "checks" / f"{name}.sql"
            command = f"appendload sql < {shlex.quote(str(own))}" if own.is_file() else "appendload check"
        about = tuple(known[feed, delivery_id] for delivery_id in ids if feed and (feed, delivery_id) in known)
        problem = Problem(finding["id"], name, finding["message"], command, feed, finding["supplier"], about)
        refusal = session.feed(feed).refusal_of(about[0]) if feed and about else None
        yield replace(problem, harm=harm, meaning=meaning, can_be_accepted=True, refusal=refusal)


def lost_rows(queries: FeedQueries, there: set[str]) -> list[Problem]:
    if not (lost := lost_deliveries(queries.ledger, queries.feed, queries.deliveries, there)):
        return []
    message = (
        f"the lake has lost the rows of {some(delivery.path for delivery in lost)}, so queries that need them fail."
    )
    return [_lost(queries.name, message, tuple(lost))]


def damaged_ledger(feed_name: str, damage: Damaged) -> Problem:
    return _lost(feed_name, f"{damage.url} {damage.fault}, so the feed can be neither loaded nor queried.")


def _lost(feed_name: str, message: str, deliveries: tuple[Delivery, ...] = ()) -> Problem:
    command = f"appendload verify {feed_name} --deep --repair"
    return Problem(id_of("lost", feed_name), "lost", message, command, feed_name, deliveries=deliveries)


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
            yield Problem(id_of("table", table["name"]), "table", message, command, harm=Harm.NOTE, wakes=False)
