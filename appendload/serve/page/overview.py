"""What the first screen shows. It holds no connection, so it can be kept."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import duckdb

from appendload.config import Config
from appendload.errors import AppendloadError
from appendload.lazy import lazy
from appendload.ledger import Delivery
from appendload.monitor.problems import Problem, no_lake, problems
from appendload.monitor.status import feed_status, table_statuses
from appendload.query import Session
from appendload.results import FeedStatus, TableStatus
from appendload.rule import name
from appendload.rule.engine import text_list, time_limit

MOST_PROBLEMS = 30
"""Of one feed, on its page."""
Rows = list[dict[str, Any]]
_SECONDS = 20


def rows_of(session: Session, query: str) -> Rows | None:
    """None if they cannot be had, which must not take the page down."""
    try:
        with session.ready_for(query) as db, time_limit(db, _SECONDS):
            return list(db.sql(query).to_arrow_table().to_pylist())
    except (AppendloadError, duckdb.Error):
        return None


def rejects_of(session: Session, feed: str, deliveries: list[Delivery], most: int) -> dict[str, Rows]:
    """The first rejected rows of each."""
    found = defaultdict(list)
    if ids := [delivery.delivery for delivery in deliveries if delivery.rejects]:
        query = f"""
            from {name(feed + "_rejects")} where list_contains({text_list(ids)}, _delivery)
            qualify row_number() over (partition by _delivery order by _row) <= {most} order by _row"""
        for row in rows_of(session, query) or ():
            found[row["_delivery"]].append(row)
    return found


@dataclass(frozen=True)
class Overview:
    config: Config
    at: datetime
    feeds: list[FeedStatus]
    tables: list[TableStatus]
    problems: list[Problem]
    """The worst first."""
    rejects: dict[str, dict[str, Rows]]
    """By feed and delivery, for the problems that are shown."""

    @classmethod
    def of(cls, session: Session, at: datetime) -> "Overview":
        found, rejects = problems(session, at), {}
        for feed in {problem.feed for problem in found if problem.feed and problem.deliveries}:
            about_rows = [
                problem for problem in found if problem.feed == feed and problem.name in ("failed", "rejected")
            ]
            deliveries = [problem.deliveries[0] for problem in about_rows[:MOST_PROBLEMS] if problem.deliveries]
            rejects[feed] = rejects_of(session, feed, deliveries, 3)
        if not session.lake.exists():
            found = [no_lake(session), *(problem for problem in found if problem.name != "empty")]
        feeds = [feed_status(queries) for queries in session.all_feeds()]
        return cls(session.config, at, feeds, table_statuses(session), found, rejects)

    @lazy
    def zone(self) -> ZoneInfo:
        """The feeds' own, if they all have the same."""
        zones = {own.contract.timezone for feed in self.config.feeds.values() for own in feed.with_suppliers}
        return ZoneInfo(zones.pop() if len(zones) == 1 else "UTC")

    @lazy
    def by_feed(self) -> dict[str | None, list[Problem]]:
        """The feed with the worst problem first, and then the one with the most. None has those of no feed."""
        found = defaultdict(list)
        for problem in self.problems:
            found[problem.feed].append(problem)
        return dict(sorted(found.items(), key=lambda pair: (pair[1][0].rank, -len(pair[1]), pair[0] or "")))

    @property
    def needing_attention(self) -> list[str | None]:
        return [feed for feed, found in self.by_feed.items() if not found[0].is_note]

    @property
    def with_only_notes(self) -> list[str | None]:
        return [feed for feed, found in self.by_feed.items() if found[0].is_note]

    @property
    def causes(self) -> Counter[str]:
        return Counter(problem.name for problem in self.problems if not problem.is_note)
