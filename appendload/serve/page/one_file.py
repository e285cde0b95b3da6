"""All the pages as one file that works offline. A link's fragment picks the one to show."""

from datetime import datetime

from appendload.query import Session
from appendload.serve.page.delivery import delivery_pages
from appendload.serve.page.feed import feed_page
from appendload.serve.page.overview import MOST_PROBLEMS, Overview
from appendload.serve.page.rendering import Pages


def one_file(session: Session, at: datetime) -> str:
    """It has the pages of the deliveries that a feed's page draws, and of those with a problem."""
    overview = Overview.of(session, at)
    feeds, deliveries = [feed_page(session, feed, overview) for feed in session.feed_names], []
    for name, feed in zip(session.feed_names, feeds, strict=True):
        problems = overview.by_feed.get(name, [])[:MOST_PROBLEMS]
        wanted = [
            *(bar.delivery for bar in feed.bars),
            *(delivery for problem in problems for delivery in problem.deliveries[:3]),
        ]
        deliveries += delivery_pages(session, name, list(dict.fromkeys(wanted)))
    included = {(page.feed, page.facts["delivery"]) for page in deliveries}
    return Pages(overview, False, included).whole("one_file", feeds=feeds, deliveries=deliveries, served=None)
