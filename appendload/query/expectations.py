"""What is amiss with a feed, as far as its ledger shows."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import pairwise

from cronsim import CronSim

from appendload import times
from appendload.config import Feed, plain_name
from appendload.ledger import Delivery
from appendload.query.feed_views import FeedViews
from appendload.text import counted, shown, some

Finding = tuple[str, str]  # The check, and its message.
LONG_PENDING = timedelta(hours=1)
# A change of shape cannot be undone, so it is a finding only until the feed has moved on this far.
RECENT = timedelta(days=7)


def missed_times(feed: Feed, deliveries: list[Delivery], at: datetime) -> list[datetime]:
    """The scheduled times, past their grace, to which no delivery is nearer than to any other."""
    arrivals = [one.received_at for one in deliveries if one.received_at and one.status != "retracted"]
    arrivals = [moment for moment in arrivals if moment <= at]
    if not feed.expect.schedule or not arrivals:
        return []
    start = next(CronSim(feed.expect.schedule, min(arrivals).astimezone(feed.contract.zone), reverse=True))
    scheduled = [start.astimezone(UTC)]
    for moment in CronSim(feed.expect.schedule, start):
        scheduled.append(moment.astimezone(UTC))
        if moment > at:
            break
    midways = [before + (after - before) / 2 for before, after in pairwise(scheduled)]
    met = {bisect_left(midways, moment) for moment in arrivals}
    due = (moment for place, moment in enumerate(scheduled) if place > min(met) and place not in met)
    late = (moment.astimezone(feed.contract.zone) for moment in due if moment + times.duration(feed.expect.grace) <= at)
    return [moment for moment in late if moment.date() not in feed.expect.skip]


def ledger_findings(views: FeedViews, at: datetime) -> Iterator[Finding]:
    feed, name = views.feed, views.name
    if feed.expect.schedule and not views.deliveries:
        yield "missing", "nothing has been delivered yet."
    for moment in missed_times(feed, views.deliveries, at):
        yield "missing", f"no delivery for {moment:%Y-%m-%d %H:%M} {feed.contract.timezone}."
    copied = {entry["delivery"]: entry["written_at"] for entry in views.entries if entry["kind"] == "delivery"}
    for one in views.deliveries:
        if one.status == "failed":
            yield "failed", one.error or one.file
        elif one.status == "pending" and copied[one.delivery] <= times.iso(at - LONG_PENDING):
            yield "pending", f"{one.file} was copied over an hour ago and is not loaded. Run: appendload load {name}"
    if stale := [one.file for one in views.deliveries if one.stale]:
        yield "stale", f"{some(stale)} loaded under an older contract. Run: appendload reprocess {name}"

    loaded = [one for one in views.loaded if one.received_at and one.received_at <= at]
    if loaded:
        newest = loaded[-1].received_at or at
        recent = {one.batch for one in loaded if one.received_at and one.received_at >= newest - RECENT}
        yield from _batch_findings(views, loaded, recent)
        yield from _column_findings(views, loaded, recent)


def _batch_findings(views: FeedViews, loaded: list[Delivery], recent: set[str]) -> Iterator[Finding]:
    batches, state, limit = views.candidates.batches, views.state, views.feed.expect.max_shrink
    order = list(dict.fromkeys(one.batch for one in loaded))
    snapshots = [batch for batch in order if state.complete.get(batch)]
    mended = order.index(snapshots[-1]) if snapshots and not views.feed.rule.scope else 0
    for batch in order[mended:]:
        if batch in state.held_back and (batch in recent or not views.feed.rule.window):
            yield "incomplete", f"the batch of {batches[batch][0].file} deletes nothing, as {state.held_back[batch]}."
    for before, after in pairwise(snapshots) if limit else ():
        had, has = (sum(one.rows or 0 for one in batches[batch]) for batch in (before, after))
        if limit and (after in recent or after == snapshots[-1]) and (had - has) * 100 > had * Decimal(limit[:-1]):
            size = f"{counted(has, 'row')}, down from {had:,}, and max_shrink is {limit}"
            yield "shrink", f"{batches[after][0].file} has {size}. If it is wrong, retract it."


def _column_findings(views: FeedViews, loaded: list[Delivery], recent: set[str]) -> Iterator[Finding]:
    loads = {entry["data"]: entry for entry in views.entries if entry["kind"] == "load"}

    def columns(one: Delivery) -> dict[str, str]:
        detected = loads[one.data].get("detected", {})
        detected = next(iter(detected.get("members", {}).values()), detected)
        declared = (column for column in views.feed.columns if column not in detected.get("absent_columns", ()))
        return {plain_name(column): column for column in (*declared, *detected.get("extra_columns", ()))}

    for before, after in pairwise(one for one in loaded if one.rows and not one.stale):
        if after.batch in recent:
            had, has = columns(before), columns(after)
            for these, others, verb in ((has, had, "appeared in"), (had, has, "vanished from")):
                if changed := [shown(column) for plain, column in these.items() if plain not in others]:
                    yield "columns", f"{some(changed)} {verb} {after.file}."
