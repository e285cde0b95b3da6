"""A feed's deliveries by day."""

from calendar import Calendar
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from statistics import median_low

from cronsim import CronSim

from appendload import times
from appendload.config import Feed
from appendload.ledger import Delivery
from appendload.monitor.findings.kinds import received
from appendload.monitor.findings.missing import missed_times
from appendload.query import FeedQueries

SIGNS = {"failed": "✕", "held": "!", "missing": "?", "pending": "…", "restated": "↻", "late": "L", "on time": "✓"}
"""The worst first."""
_STATES = {"failed": "failed", "held": "held", "pending": "pending", "loaded": "on time"}
_LEAST_GRACE, _GRACE_WITHOUT_A_SCHEDULE = timedelta(hours=1), timedelta(days=1)


@dataclass(frozen=True)
class CalendarEvent:
    state: str
    label: str
    delivery: str | None = None


@dataclass(frozen=True)
class Month:
    first: date
    days: list[tuple[date, list[CalendarEvent]] | None]
    """From a Monday. Each day's events come worst first."""


def calendar(queries: FeedQueries, at: datetime, zone: tzinfo) -> tuple[list[Month], list[CalendarEvent]]:
    """The months in which anything happened or should have, newest first; and the files that are dated after today."""
    days: dict[date, list[CalendarEvent]] = defaultdict(list)
    ahead = []
    for supplier, known in (pair for group in queries.groups for pair in group.by_supplier.items()):
        feed = queries.feed.of(supplier)
        # A date in a file's name is a label. Another zone must not move it to the day before.
        own_zone = feed.contract.zone if feed.contract.timed_by_path else zone
        for delivery, event in _events(feed, known):
            if (day := _day(received(delivery), own_zone)) > at.astimezone(own_zone).date():
                ahead.append(event)
            else:
                days[day].append(event)
        for moment in missed_times(feed, known, at):
            days[_day(moment, own_zone)].append(CalendarEvent("missing", supplier or "no file"))

    def month(first: date) -> Month:
        numbers = Calendar().itermonthdays(first.year, first.month)
        dates = (first.replace(day=number) if number else None for number in numbers)
        return Month(first, [(day, sorted(days.get(day, ()), key=_badness)) if day else None for day in dates])

    return [month(first) for first in sorted({day.replace(day=1) for day in days}, reverse=True)], ahead


def _day(moment: datetime, zone: tzinfo) -> date:
    return moment.astimezone(zone).date() if 1 < moment.year < 9999 else moment.date()


def _badness(event: CalendarEvent) -> int:
    return list(SIGNS).index(event.state)


def _events(feed: Feed, known: list[Delivery]) -> Iterator[tuple[Delivery, CalendarEvent]]:
    first_sent: dict[tuple[str, str], datetime] = {}
    for delivery in sorted(known, key=lambda known: known.modified_at):
        first_sent.setdefault((delivery.file_id, delivery.batch), delivery.modified_at)
    lags = {delivery.delivery: first_sent[delivery.file_id, delivery.batch] - received(delivery) for delivery in known}
    usual_lag = median_low(lags.values())
    for delivery in known:
        if delivery.status == "repeat" and delivery.modified_at > first_sent[delivery.file_id, delivery.batch]:
            continue
        state = "on time" if delivery.status == "repeat" else _STATES.get(delivery.status, "restated")
        if state == "on time" and _is_late(feed, received(delivery), lags[delivery.delivery], usual_lag):
            state = "late"
        yield delivery, CalendarEvent(state, delivery.path, delivery.delivery)


def _is_late(feed: Feed, moment: datetime, lag: timedelta, usual_lag: timedelta) -> bool:
    """It came after the grace of the nearest scheduled time; or with no schedule, a day later than its files do."""
    if not feed.expect.schedule or not 1970 < moment.year < 9000:
        return lag > usual_lag + _GRACE_WITHOUT_A_SCHEDULE
    local = moment.astimezone(feed.contract.zone)
    around = (
        next(CronSim(feed.expect.schedule, local + timedelta(seconds=1), reverse=True), local),
        next(CronSim(feed.expect.schedule, local), local),
    )
    due = min((moment.astimezone(UTC) for moment in around), key=lambda near: abs(near - moment))
    return moment + lag - due > max(times.duration(feed.expect.grace), _LEAST_GRACE)
