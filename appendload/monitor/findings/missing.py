"""A scheduled time has passed with no delivery."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise

from cronsim import CronSim

from appendload import times
from appendload.config import Feed
from appendload.ledger import Delivery
from appendload.monitor.findings.kinds import Found, LedgerFinding
from appendload.query import FeedViews


def missed_times(feed: Feed, deliveries: list[Delivery], at: datetime) -> list[datetime]:
    """The scheduled times that are past their grace and have no delivery. A delivery counts for the nearest time."""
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


def _find(views: FeedViews, at: datetime) -> Iterator[Found]:
    feed, command = views.feed, f"appendload run {views.name}"
    if feed.expect.schedule and not views.deliveries:
        yield Found("nothing has been delivered yet.", command)
    for moment in missed_times(feed, views.deliveries, at):
        yield Found(f"no delivery for {moment:%Y-%m-%d %H:%M} {feed.contract.timezone}.", command)


FINDING = LedgerFinding("missing", _find)
