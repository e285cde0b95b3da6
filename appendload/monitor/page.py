"""The status page: one file, with no script and no outside asset."""

import calendar
from collections import defaultdict
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

import duckdb
import jinja2

from appendload import times
from appendload.errors import AppendloadError
from appendload.monitor.check import check
from appendload.monitor.findings.missing import missed_times
from appendload.monitor.status import status
from appendload.query import Session
from appendload.query.feed_views import FeedViews
from appendload.rule import literal, name
from appendload.rule.engine import time_limit
from appendload.text import counted, printable

_WEEKS, _BARS, _REJECTS, _SECONDS = 13, 45, 8, 20
_WORST_FIRST = ("failed", "missing", "pending", "loaded")


def _calendar(views: FeedViews, at: datetime) -> list[list[dict[str, Any]]]:
    """Weeks up to the last day on which anything happened, or should have."""
    days: dict[date, list[tuple[str, str]]] = defaultdict(list)
    for supplier, known in (pair for group in views.groups for pair in group.by_supplier.items()):
        feed = views.feed.of(supplier)
        for one in known:
            days[(one.received_at or one.modified_at).astimezone(feed.contract.zone).date()].append(
                (one.status, one.path)
            )
        for moment in missed_times(feed, known, at):
            days[moment.date()].append(("missing", f"{supplier or ''} {moment:%H:%M}".strip()))
    last = max(days, default=at.date())
    first = last - timedelta(last.weekday() + 7 * (_WEEKS - 1))

    def cell(day: date) -> dict[str, Any]:
        events = days.get(day, [])
        state = next((s for s in _WORST_FIRST if any(s == found for found, _ in events)), "other" if events else "none")
        title = "; ".join([str(day), *(f"{what}: {found}" for found, what in events[:5])])
        return {"day": day, "state": state, "title": title, "month": calendar.month_abbr[day.month]}

    return [[cell(first + timedelta(7 * week + day)) for day in range(7)] for week in range(_WEEKS)]


def _rows(session: Session, query: str) -> list[dict[str, Any]] | None:
    """None if they cannot be had, which must not take the page down."""
    try:
        with session.ready_for(query) as db, time_limit(db, _SECONDS):
            return list(db.sql(query).to_arrow_table().to_pylist())
    except (AppendloadError, duckdb.Error):
        return None


def render(session: Session, at: datetime) -> str:
    """The page for the session's feeds."""
    found, findings = status(session), check(session, at)
    feeds: list[dict[str, Any]] = [dict(feed) for feed in found["feeds"]]
    for feed in feeds:
        feed_name = feed["feed"]
        bars = _rows(
            session, f"from {name(feed_name + '_restatements')} order by received_at desc, file desc limit {_BARS}"
        )
        feed |= {"weeks": _calendar(session.feed(feed_name), at), "bars": bars and bars[::-1]}
        feed["findings"] = [one for one in findings if one["feed"] == feed_name and one["check_name"] != "failed"]
        for failure in feed["failures"][-20:]:
            rows = f"from {name(feed_name + '_rejects')} where _delivery = {literal(failure['delivery'])}"
            failure["rejects"] = _rows(session, f"{rows} order by _row limit {_REJECTS}")
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else "" if value is None else value,
    )
    templates.filters["counted"] = counted
    own = [one for one in findings if not one["feed"]]
    return templates.get_template("page.html").render(
        found, feeds=feeds, own=own, count=len(findings), at=times.brief(at)
    )
