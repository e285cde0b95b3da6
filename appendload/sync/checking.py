"""The check in a sync. A feed that was well is not looked at again until something changes or falls due."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from appendload import hashes, times
from appendload.errors import StoreError
from appendload.ledger import Ledger
from appendload.monitor.findings.missing import next_deadline
from appendload.monitor.lost import stored_rows
from appendload.monitor.notes import silent
from appendload.monitor.problem import Problem
from appendload.monitor.problems import damaged_ledger, lost_rows, of_feeds, of_own_sql, worst_first
from appendload.query import FeedQueries, Session
from appendload.store.lake import Damaged

_QUICK_TO_LIST = {"folder": 20_000, "bucket": 1000}  # Data objects.
_BETWEEN_LONG_LISTINGS = timedelta(days=1)
_LONGEST_UNCHECKED = timedelta(days=1)


class _FeedToCheck(NamedTuple):
    ledger: Ledger
    stored: set[str] | None
    """Its data objects, if they were listed."""
    stamp: str


def check_in_sync(session: Session, at: datetime) -> tuple[list[Problem], list[str]]:
    """The problems that wake somebody, and why feeds that have none are not well all the same."""
    found, unwell, unsure = list[Problem](), list[str](), list[_FeedToCheck]()
    for name in session.feed_names:
        try:
            ledger = session.ledger(name)
            stored = _list_rows_if_due(ledger, at)
            stamp = _stamp(session, ledger, stored)
            since, until, messages = ledger.memo.get("well", stamp) or ("", "", [])
            if since <= times.iso(at) < until:
                unwell += messages
            else:
                ledger.entries()  # Here, where a damaged one stops no other feed's check.
                unsure.append(_FeedToCheck(ledger, stored, stamp))
        except Damaged as damage:
            found.append(damaged_ledger(name, damage))

    found += of_feeds(session, [feed.ledger.feed_name for feed in unsure], at)
    for ledger, stored, stamp in unsure:
        name, queries = ledger.feed_name, session.feed(ledger.feed_name)
        lost = [] if stored is None else lost_rows(queries, stored)
        found += lost
        if not ledger.number:
            continue
        if stored is not None:
            listing = [times.iso(at), len(stored), hashes.of_value(sorted(stored))]
            ledger.memo.note("rows", "", None if lost else listing)
        if not any(problem.feed == name for problem in found):
            messages = [f"{name}: {note.message}" for note in silent(queries, at)]
            ledger.memo.note("well", stamp, [times.iso(at), times.iso(_next_change(queries, at)), messages])
            unwell += messages
        with suppress(StoreError):  # The findings matter more, and the run has warned of it.
            ledger.memo.save()
    try:
        found += of_own_sql(session, at, with_tables=False)
    except Damaged:  # They need every feed's acceptances.
        if not any(problem.name == "lost" for problem in found):
            raise
    return worst_first(problem for problem in found if problem.wakes), unwell


def _list_rows_if_due(ledger: Ledger, at: datetime) -> set[str] | None:
    """A long listing is made once a day, and each time while rows are lost."""
    listed_at, count, _ = ledger.memo.get("rows", "") or ("", 0, "")
    is_long = count > _QUICK_TO_LIST["folder" if ledger.lake.store.root else "bucket"]
    is_recent = times.iso(at - _BETWEEN_LONG_LISTINGS) < listed_at <= times.iso(at)
    return None if is_long and is_recent else stored_rows(ledger)


def _stamp(session: Session, ledger: Ledger, listed: set[str] | None) -> str:
    _, _, last_listing = ledger.memo.get("rows", "") or ("", 0, "")
    rows = last_listing if listed is None else hashes.of_value(sorted(listed))
    return ledger.stamp(session.config.feeds[ledger.feed_name].digest, rows)


def _next_change(queries: FeedQueries, at: datetime) -> datetime:
    """The first time at which the clock alone could bring a finding."""
    if any(delivery.status == "pending" for delivery in queries.deliveries):
        return at
    ahead = (known.received_at for known in queries.deliveries if known.received_at and known.received_at > at)
    deadlines = filter(None, (next_deadline(group, at) for group in queries.groups))
    return min([at + _LONGEST_UNCHECKED, *ahead, *deadlines])
