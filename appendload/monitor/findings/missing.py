"""Scheduled times have passed with no delivery, or a feed or supplier with no schedule has fallen silent."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from appendload import times
from appendload.ledger.acceptances import accepted_at
from appendload.monitor.commands import feed_command
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding, received
from appendload.monitor.harm import Harm
from appendload.monitor.rhythm import FEWEST_FOR_A_RHYTHM, arrivals_of, longest_silence, usual_delay
from appendload.monitor.timetable import Timetable
from appendload.query import Group
from appendload.text import counted

_SILENCE_OF_A_NEWCOMER = timedelta(days=33)
_LONG_OVER = timedelta(days=30)
_ADVICE = "expect.schedule says when its files are due."


class Silence(NamedTuple):
    found: Found
    is_news: bool
    """Whether it is a finding. It is not if the feed had ended long before it was loaded."""
    goes_on: bool
    """Whether nothing has come since. Accepting it does not change that."""


class Rhythm(NamedTuple):
    last: datetime
    """The last arrival."""
    longest: timedelta
    """The longest silence that is no news."""
    silent_from: datetime


def next_deadline(group: Group, at: datetime) -> datetime | None:
    """The first time after `at` at which the clock alone could make something missing."""
    scheduled = (Timetable(group.feed.of(who), known, at).next_deadline() for who, known in group.by_supplier.items())
    rhythm = feed_rhythm(group, at)
    deadlines = (*scheduled, rhythm.silent_from if rhythm else None)
    return min((deadline for deadline in deadlines if deadline and deadline > at), default=None)


def _arrivals_of_feed(group: Group, at: datetime) -> list[datetime]:
    """Of all its groups."""
    loads = (entry for entry in group.entries if entry["kind"] == "load" or entry["kind"] == "failure")
    moments = map(datetime.fromisoformat, {entry["received_at"] for entry in loads if entry["received_at"]})
    return sorted(moment for moment in moments if moment <= at)


def feed_rhythm(group: Group, at: datetime) -> Rhythm | None:
    """None if it has a schedule, or too few files."""
    if group.feed.expect.schedule or group.feed.source.is_database:  # A table that is unchanged adds no delivery.
        return None
    arrivals = _arrivals_of_feed(group, at)
    # Files that were all written within one day are one upload, and no rhythm.
    if len({moment.date() for moment in arrivals}) < FEWEST_FOR_A_RHYTHM or not (longest := longest_silence(arrivals)):
        return None
    copies = (entry for entry in group.entries if entry["kind"] == "delivery")
    stamps = {(copy["received_at"], copy["modified_at"]) for copy in copies if copy["received_at"]}
    delay = usual_delay((datetime.fromisoformat(dated), datetime.fromisoformat(written)) for dated, written in stamps)
    return Rhythm(arrivals[-1], longest, arrivals[-1] + delay + longest)


def silences(context: CheckContext) -> Iterator[Silence]:
    yield from _against_schedules(context)
    yield from _of_the_feed(context)
    yield from _of_suppliers(context)


def _of_the_feed(context: CheckContext) -> Iterator[Silence]:
    group, at = context.group, context.at
    if context.is_first_group and (rhythm := feed_rhythm(group, at)) and at > rhythm.silent_from:
        days = counted(rhythm.longest.days, "day")
        message = f"nothing has come since {rhythm.last:%Y-%m-%d}, and it seldom pauses for {days}. {_ADVICE}"
        copied_at = datetime.fromisoformat(
            max(entry["written_at"] for entry in group.entries if entry["kind"] == "delivery")
        )
        is_news = copied_at - rhythm.silent_from <= max(_LONG_OVER - rhythm.longest, rhythm.longest)
        found = Found(None, f"since {times.iso(rhythm.last)}", message, feed_command("run", group.name, None))
        yield Silence(found, is_news, goes_on=True)


def _of_suppliers(context: CheckContext) -> Iterator[Silence]:
    group, at = context.group, context.at
    newest = max(_arrivals_of_feed(group, at), default=at) if group.feed.has_suppliers else at
    for supplier, known in group.by_supplier.items():
        if supplier and not group.feed.of(supplier).expect.schedule and (arrivals := arrivals_of(known, at)):
            longest = longest_silence(arrivals) or _SILENCE_OF_A_NEWCOMER
            delay = usual_delay((received(delivery), delivery.modified_at) for delivery in known)
            if newest > arrivals[-1] + longest and at > arrivals[-1] + delay + longest:
                message = (
                    f"it has sent nothing since {arrivals[-1]:%Y-%m-%d}, while others have gone on for over "
                    f"{counted(longest.days, 'day')}. {_ADVICE}"
                )
                command = feed_command("run", group.name, supplier)
                found = Found(supplier, f"since {times.iso(arrivals[-1])}", message, command)
                yield Silence(found, is_news=True, goes_on=True)


def _against_schedules(context: CheckContext) -> Iterator[Silence]:
    group, feed = context.group, context.group.feed
    expected = group.steps.named_suppliers if feed.has_suppliers and (feed.suppliers or group.deliveries) else [None]
    for supplier in dict.fromkeys([*group.by_supplier, *expected]):
        if not feed.of(supplier).expect.schedule:
            continue
        if not (known := group.by_supplier.get(supplier, [])):
            command = feed_command("run", group.name, supplier)
            found = Found(supplier, "nothing yet", "nothing has been delivered yet.", command)
            yield Silence(found, is_news=True, goes_on=True)
        timetable = Timetable(feed.of(supplier), known, context.at)
        for whole_gap in timetable.gaps:
            for gap in _not_accepted(group, supplier, whole_gap):
                found = _about_gap(group, supplier, gap)
                if context.has_snapshot_after(supplier, gap[-1]):
                    found = replace(found, harm=Harm.HISTORY)
                yield Silence(found, is_news=True, goes_on=gap == timetable.gaps[-1] and timetable.is_overdue_now)


def _about_gap(group: Group, supplier: str | None, gap: list[datetime]) -> Found:
    first, last = (f"{moment:%Y-%m-%d %H:%M}" for moment in (gap[0], gap[-1]))
    when = first if len(gap) == 1 else f"{len(gap):,} scheduled times, from {first} to {last}"
    message = f"no delivery for {when} {group.feed.of(supplier).contract.timezone}."
    return Found(supplier, times.iso(gap[0]), message, feed_command("run", group.name, supplier))


def _not_accepted(group: Group, supplier: str | None, gap: list[datetime]) -> Iterator[list[datetime]]:
    """An acceptance stands for the times that had passed. The rest is a finding of its own once it is as long again."""
    yield gap
    if accepted := accepted_at(group.ledger, "missing", supplier, times.iso(gap[0])):
        rest = [moment for moment in gap[1:] if moment > accepted]
        if 2 * len(rest) >= len(gap):
            yield from _not_accepted(group, supplier, rest)


def _find(context: CheckContext) -> Iterator[Found]:
    return (silence.found for silence in silences(context) if silence.is_news)


FINDING = LedgerFinding("missing", _find, Harm.STALE, None)
