"""What a feed's page shows."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median
from typing import Any

from appendload.ledger import Delivery
from appendload.monitor.findings.kinds import received
from appendload.query import Session
from appendload.results import FeedStatus
from appendload.rule import name
from appendload.serve.page.calendar import CalendarEvent, Month, calendar
from appendload.serve.page.overview import Overview, rows_of

_LISTED = 45


@dataclass(frozen=True)
class Bar:
    delivery: Delivery
    effects: dict[str, Any] | None
    """Its row of `F_restatements`."""
    oddness: str
    """"many" or "few", if it has over twice or under half its supplier's usual rows."""

    @property
    def height(self) -> int:
        return (self.delivery.rows or 0) + (self.effects["deleted"] if self.effects else 0)


@dataclass(frozen=True)
class FeedPage:
    status: FeedStatus
    months: list[Month]
    ahead: list[CalendarEvent]
    bars: list[Bar]
    """The oldest first."""
    has_effects: bool
    earlier: int
    """How many deliveries came before those of `bars`."""


def feed_page(session: Session, feed: str, overview: Overview, before: str | None = None) -> FeedPage:
    """`before` is a delivery's id. Only those before it are drawn and listed."""
    views = session.feed(feed)
    known = sorted(views.deliveries, key=lambda delivery: (received(delivery), delivery.position))
    end = next((place for place, delivery in enumerate(known) if delivery.delivery == before), len(known))
    sizes = defaultdict(list)
    for delivery in (other for other in known if other.status == "loaded"):
        sizes[delivery.supplier].append(delivery.rows or 0)
    usual = {supplier: median(rows) for supplier, rows in sizes.items() if len(rows) > 2}
    effects = rows_of(session, f"from {name(feed + '_restatements')}") if sizes else []
    by_delivery = {row["delivery"]: row for row in effects or ()}
    bars = [
        Bar(delivery, by_delivery.get(delivery.delivery), _oddness(delivery, usual))
        for delivery in known[:end][-_LISTED:]
    ]
    [status] = (status for status in overview.feeds if status["feed"] == feed)
    return FeedPage(status, *calendar(views, overview.at, overview.zone), bars, effects is not None, end - len(bars))


def _oddness(delivery: Delivery, usual: dict[str | None, float]) -> str:
    if delivery.status != "loaded" or delivery.supplier not in usual:
        return ""
    rows = delivery.rows or 0
    return "many" if rows > 2 * usual[delivery.supplier] else "few" if 2 * rows < usual[delivery.supplier] else ""
