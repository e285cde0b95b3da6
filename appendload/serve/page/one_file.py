"""All the pages as one file that works offline. A link's fragment picks the one to show."""

from datetime import datetime

from appendload.query import Session
from appendload.serve.page.audience import Audience
from appendload.serve.page.delivery import delivery_pages
from appendload.serve.page.feed import FeedPages
from appendload.serve.page.overview import MOST_PROBLEMS, Overview
from appendload.serve.page.rendering import Pages

_MOST_DELIVERIES = 500  # Of one feed.


def one_file(session: Session, at: datetime, suppliers: tuple[str, ...] = ()) -> str:
    """It has the pages of the deliveries with a problem, and of the newest. With `suppliers`, it has only theirs."""
    overview = Overview.of(session, at, Audience(session.config, suppliers))
    feeds, deliveries = [FeedPages(session, status["feed"], overview) for status in overview.feeds], []
    for feed in feeds:
        problems = overview.by_feed.get(feed.name, [])[:MOST_PROBLEMS]
        known = [known for known in session.feed(feed.name).deliveries if not suppliers or known.supplier in suppliers]
        newest = sorted(known, key=lambda delivery: delivery.modified_at)[-_MOST_DELIVERIES:]
        wanted = dict.fromkeys([*newest, *(delivery for problem in problems for delivery in problem.deliveries[:3])])
        deliveries += delivery_pages(session, feed.name, list(wanted), overview.audience)
    included = {(page.feed, page.facts["delivery"]) for page in deliveries}
    return Pages(overview, False, included).whole("one_file", feeds=feeds, deliveries=deliveries, served=None)
