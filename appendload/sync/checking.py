"""The check in a sync. A feed that was well is not looked at again until something changes or falls due."""

from datetime import datetime, timedelta

from appendload import hashes, times
from appendload.ledger import Ledger
from appendload.monitor.findings.missing import next_deadline
from appendload.monitor.lost import stored_rows
from appendload.monitor.notes import silent
from appendload.monitor.problem import Problem
from appendload.monitor.problems import lost_rows, of_feeds, of_own_sql, worst_first
from appendload.query import FeedQueries, Session

_QUICK_TO_LIST = {"folder": 20_000, "bucket": 1000}  # Data objects.
_BETWEEN_LONG_LISTINGS = timedelta(days=1)


def check_in_sync(session: Session, at: datetime) -> tuple[list[Problem], list[str]]:
    """The problems that wake somebody, and why feeds that have none are not well all the same."""
    ledgers = [session.ledger(name) for name in session.feed_names]
    listed = {ledger.feed_name: _list_rows_if_due(ledger, at) for ledger in ledgers}
    stamps = {ledger.feed_name: _stamp(session, ledger, listed[ledger.feed_name]) for ledger in ledgers}
    unsure, unwell = [], list[str]()
    for ledger in ledgers:
        since, until, messages = ledger.memo.get("well", stamps[ledger.feed_name]) or ("", "", [])
        if since <= times.iso(at) < until:
            unwell += messages
        else:
            unsure.append(ledger)

    found = of_feeds(session, [ledger.feed_name for ledger in unsure], at)
    for ledger in unsure:
        name, queries = ledger.feed_name, session.feed(ledger.feed_name)
        lost = [] if (there := listed[name]) is None else lost_rows(queries, there)
        found += lost
        if not ledger.number:
            continue
        if there is not None:
            ledger.memo.note("rows", "", None if lost else [times.iso(at), len(there), hashes.of_value(sorted(there))])
        if not any(problem.feed == name for problem in found):
            messages = [f"{name}: {note.message}" for note in silent(queries, at)]
            ledger.memo.note("well", stamps[name], [times.iso(at), times.iso(_next_change(queries, at)), messages])
            unwell += messages
        ledger.memo.save()
    found += of_own_sql(session, at, with_tables=False)
    return worst_first(problem for problem in found if problem.wakes), unwell


def _list_rows_if_due(ledger: Ledger, at: datetime) -> set[str] | None:
    """A long listing is made once a day, and each time while rows are lost."""
    listed_at, count, _ = ledger.memo.get("rows", "") or ("", 0, "")
    is_long = count > _QUICK_TO_LIST["folder" if ledger.lake.store.root else "bucket"]
    is_recent = times.iso(at - _BETWEEN_LONG_LISTINGS) < listed_at <= times.iso(at)
    return None if is_long and is_recent else stored_rows(ledger)


def _stamp(session: Session, ledger: Ledger, listed: set[str] | None) -> str:
    rows = ledger.memo.get("rows", "")[2] if listed is None else hashes.of_value(sorted(listed))
    return ledger.stamp(session.config.feeds[ledger.feed_name].digest, rows)


def _next_change(queries: FeedQueries, at: datetime) -> datetime:
    """The first time at which the clock alone could bring a finding."""
    if any(delivery.status == "pending" for delivery in queries.deliveries):
        return at
    ahead = (known.received_at for known in queries.deliveries if known.received_at and known.received_at > at)
    deadlines = filter(None, (next_deadline(group, at) for group in queries.groups))
    return min([at + _BETWEEN_LONG_LISTINGS, *ahead, *deadlines])
