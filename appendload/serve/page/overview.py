"""What the first screen shows. It holds no connection, so it can be kept."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import duckdb

from appendload.config import Config
from appendload.errors import AppendloadError
from appendload.lazy import lazy
from appendload.ledger import Delivery
from appendload.monitor.problem import Problem
from appendload.monitor.problems import problems
from appendload.monitor.status import feed_status, table_statuses
from appendload.query import Session
from appendload.results import FeedStatus, TableStatus
from appendload.rule import name
from appendload.rule.engine import text_list, time_limit
from appendload.serve.page.audience import Audience

MOST_PROBLEMS = 30
"""Of one feed, on its page."""
Rows = list[dict[str, Any]]
_SECONDS, _MOST_WITH_REJECTS = 20, 200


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
    """It has nothing that its audience may not see."""

    audience: Audience
    at: datetime
    feeds: list[FeedStatus]
    tables: list[TableStatus]
    problems: list[Problem]
    """The worst first."""
    rejects: dict[str, dict[str, Rows]]
    """By feed and delivery, for the problems that are shown."""

    @classmethod
    def of(cls, session: Session, at: datetime, audience: Audience) -> "Overview":
        feeds = [feed_status(queries, audience.suppliers) for queries in session.all_feeds()]
        feeds = [feed for feed in feeds if feed["suppliers"] or not audience.is_supplier]
        names = {None, *(feed["feed"] for feed in feeds)}
        found = [problem for problem in problems(session, at) if problem.feed in names and audience.sees(problem)]
        found = list(map(audience.as_seen, found))
        about_rows: dict[str, list[Delivery]] = defaultdict(list)
        for problem in found:
            if problem.name in ("failed", "rejected") and problem.feed and audience.sees_values(problem.feed):
                about_rows[problem.feed] += problem.deliveries[:1]
        rejects = {feed: rejects_of(session, feed, known[:_MOST_WITH_REJECTS], 3) for feed, known in about_rows.items()}
        return cls(audience, at, feeds, [] if audience.is_supplier else table_statuses(session), found, rejects)

    @property
    def config(self) -> Config:
        return self.audience.config

    @lazy
    def common_zone(self) -> str | None:
        feeds = (self.config.feeds[status["feed"]] for status in self.feeds)
        zones = {own.contract.timezone for feed in feeds for own in feed.with_suppliers} or {"UTC"}
        return zones.pop() if len(zones) == 1 else None

    @lazy
    def by_feed(self) -> dict[str | None, list[Problem]]:
        """The feed with the worst problem first, and then the one with the most. None has those of no feed."""
        found = defaultdict(list)
        for problem in self.problems:
            found[problem.feed].append(problem)
        return dict(sorted(found.items(), key=lambda pair: (pair[1][0].rank, -len(pair[1]), pair[0] or "")))

    @lazy
    def current(self) -> dict[str | None, list[Problem]]:
        """`by_feed` without history."""
        return {
            feed: [problem for problem in found if not problem.is_history]
            for feed, found in self.by_feed.items()
            if not found[0].is_history
        }

    @property
    def needing_attention(self) -> list[str | None]:
        return [feed for feed, found in self.current.items() if found[0].is_urgent]

    @property
    def with_only_notes(self) -> list[str | None]:
        return [feed for feed, found in self.current.items() if not found[0].is_urgent]

    @property
    def causes(self) -> Counter[str]:
        """The names of the urgent problems, or if there are none, of the notes."""
        urgent = Counter(problem.name for problem in self.problems if problem.is_urgent)
        return urgent or Counter(problem.name for problem in self.problems if not problem.is_history)
