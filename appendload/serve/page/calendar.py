"""Deliveries by day. Each is drawn on the day that it was due, in its feed's own zone."""

from calendar import Calendar
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from statistics import median_low

from appendload.config import Feed
from appendload.ledger import Delivery
from appendload.monitor.findings.kinds import received
from appendload.monitor.timetable import Timetable, first_sent

SIGNS = {
    "failed": "✕",
    "held": "!",
    "missing": "?",
    "pending": "…",
    "correction": "↻",
    "late": "L",
    "on time": "✓",
    "retracted": "⊘",
    "replaced": "↶",
}
"""The worst first."""
_STATES = {"superseded": "replaced", "withdrawn": "retracted"}
_GRACE_WITHOUT_A_SCHEDULE = timedelta(days=1)


@dataclass(frozen=True)
class CalendarEvent:
    day: date
    state: str
    label: str
    delivery: Delivery | None = None
    timing: str | None = None
    """"on time", "late" or "missing". None for a file's later versions."""


@dataclass(frozen=True)
class Month:
    first: date
    days: list[tuple[date, list[CalendarEvent]] | None]
    """From a Monday. Each day's events come worst first."""


def events_of(feed: Feed, supplier: str | None, known: list[Delivery], at: datetime) -> Iterator[CalendarEvent]:
    """`feed` has the supplier's settings, and `known` its deliveries."""
    timetable, sent = Timetable(feed, known, at), first_sent(known)
    lags = {delivery.delivery: sent[delivery.delivery] - received(delivery) for delivery in known}
    longest_lag = median_low(lags.values() or [timedelta(0)]) + _GRACE_WITHOUT_A_SCHEDULE
    corrected = {delivery.file_id for delivery in known if delivery.status == "superseded"}
    for delivery in known:
        is_first = delivery.modified_at == sent[delivery.delivery]
        if delivery.status == "repeat" and not is_first:
            continue
        is_late = timetable.is_late(delivery) if feed.expect.schedule else lags[delivery.delivery] > longest_lag
        timing, state = "late" if is_late else "on time", _STATES.get(delivery.status, delivery.status)
        if state in ("loaded", "repeat"):
            state = "correction" if delivery.file_id in corrected and not is_first else timing
        day = _day(timetable.due(delivery) or received(delivery), feed.contract.zone)
        yield CalendarEvent(day, state, delivery.path, delivery, timing if is_first else None)
    for moment in (moment for gap in timetable.gaps for moment in gap):
        yield CalendarEvent(moment.date(), "missing", f"{supplier or 'a file'}, due {moment:%H:%M}", None, "missing")


def _day(moment: datetime, zone: tzinfo) -> date:
    return moment.astimezone(zone).date() if 1 < moment.year < 9999 else moment.date()


def worst_first(events: list[CalendarEvent]) -> list[CalendarEvent]:
    return sorted(events, key=lambda event: list(SIGNS).index(event.state))


def months_of(events: list[CalendarEvent]) -> list[Month]:
    """Those in which anything happened or should have, newest first."""
    days = defaultdict(list)
    for event in events:
        days[event.day].append(event)

    def month(first: date) -> Month:
        numbers = Calendar().itermonthdays(first.year, first.month)
        dates = (first.replace(day=number) if number else None for number in numbers)
        return Month(first, [(day, worst_first(days.get(day, []))) if day else None for day in dates])

    return [month(first) for first in sorted({day.replace(day=1) for day in days}, reverse=True)]


def punctuality(events: list[CalendarEvent]) -> Counter[str]:
    return Counter(event.timing for event in events if event.timing)
