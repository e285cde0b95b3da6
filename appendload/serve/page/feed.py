"""What the page of a feed, or of one of its suppliers, shows."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any

from appendload.lazy import lazy
from appendload.ledger import Delivery
from appendload.monitor.findings.kinds import received
from appendload.monitor.problem import Problem
from appendload.query import Session
from appendload.results import SupplierStatus
from appendload.rule import name
from appendload.serve.page.calendar import CalendarEvent, Month, events_of, months_of, punctuality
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
class SupplierRow:
    status: SupplierStatus
    problems: list[Problem]
    """The worst first, without history."""
    timings: Counter[str]

    @property
    def share_on_time(self) -> float | None:
        return self.timings["on time"] / self.timings.total() if self.timings else None


_SUPPLIER_ORDERS: dict[str, Callable[[SupplierRow], Any]] = {
    "state": lambda row: (not row.problems, [problem.rank for problem in row.problems[:1]], -len(row.problems)),
    "supplier": lambda row: row.status["supplier"].casefold(),
    "on time": lambda row: row.share_on_time or 0,
    "newest": lambda row: row.status["newest"] or "",
    "rejected": lambda row: -row.status["rejected_rows"],
}
"""But for names, each puts the worst first."""


@dataclass(frozen=True)
class FeedPage:
    name: str
    supplier: SupplierRow | None
    problems: list[Problem]
    months: list[Month]
    ahead: list[CalendarEvent]
    """The files that are dated after today."""
    bars: list[Bar]
    """The oldest first."""
    earlier: int
    """How many deliveries came before those of `bars`."""
    restated: Counter[str] | None
    """Files that were `corrected`, and rows that were `changed` or `deleted`. None if that cannot be worked out."""


class FeedPages:
    def __init__(self, session: Session, feed: str, overview: Overview) -> None:
        self._session, self._queries, self._overview = session, session.feed(feed), overview
        self.name = feed
        [self.status] = (status for status in overview.feeds if status["feed"] == feed)
        self._known = {who: known for group in self._queries.groups for who, known in group.by_supplier.items()}

    @lazy
    def _events(self) -> dict[str | None, list[CalendarEvent]]:
        feed, at = self._queries.feed, self._overview.at
        return {who: list(events_of(feed.of(who), who, known, at)) for who, known in self._known.items()}

    @lazy
    def _effects(self) -> dict[str, dict[str, Any]] | None:
        rows = rows_of(self._session, f"from {name(self.name + '_restatements')}") if self.status["loaded"] else []
        return None if rows is None else {row["delivery"]: row for row in rows}

    @lazy
    def suppliers(self) -> dict[str, SupplierRow]:
        problems = self._overview.current.get(self.name, [])
        return {
            (who := status["supplier"]): SupplierRow(
                status,
                [problem for problem in problems if problem.is_about(who, self._overview.config)],
                punctuality(self._events.get(who, [])),
            )
            for status in self.status["suppliers"]
        }

    def listed(self, search: str = "", order: str = "state") -> list[SupplierRow]:
        found = (row for who, row in self.suppliers.items() if search.strip().casefold() in who.casefold())
        return sorted(found, key=_SUPPLIER_ORDERS.get(order, _SUPPLIER_ORDERS["state"]))

    def events(self, supplier: str | None = None) -> list[CalendarEvent]:
        return [event for who, events in self._events.items() if supplier in (None, who) for event in events]

    def page(self, supplier: str | None = None, before: str | None = None) -> FeedPage:
        """`before` is a delivery's id. Only those before it are drawn and listed."""
        known = self._known.get(supplier, []) if supplier else self._queries.deliveries
        known = sorted(known, key=lambda delivery: (received(delivery), delivery.position))
        end = next((place for place, delivery in enumerate(known) if delivery.delivery == before), len(known))
        effects, usual = self._effects or {}, _usual_rows(known)
        bars = [Bar(drawn, effects.get(drawn.delivery), _oddness(drawn, usual)) for drawn in known[:end][-_LISTED:]]
        events = self.events(supplier)
        restated = Counter(corrected=sum(event.state == "correction" for event in events))
        for row in filter(None, (effects.get(delivery.delivery) for delivery in known)):
            restated.update(changed=row["changed"] or 0, deleted=row["deleted"] or 0)
        is_ahead = [bool(event.delivery and received(event.delivery) > self._overview.at) for event in events]
        return FeedPage(
            name=self.name,
            supplier=self.suppliers[supplier] if supplier else None,
            problems=[
                found
                for found in self._overview.by_feed.get(self.name, [])
                if not supplier or found.is_about(supplier, self._overview.config)
            ],
            months=months_of([event for event, ahead in zip(events, is_ahead, strict=True) if not ahead]),
            ahead=[event for event, ahead in zip(events, is_ahead, strict=True) if ahead],
            bars=bars,
            earlier=end - len(bars),
            restated=None if self._effects is None else restated,
        )


def _usual_rows(known: list[Delivery]) -> dict[str | None, float]:
    sizes = defaultdict(list)
    for delivery in known:
        if delivery.status == "loaded":
            sizes[delivery.supplier].append(delivery.rows or 0)
    return {supplier: median(rows) for supplier, rows in sizes.items() if len(rows) > 2}


def _oddness(delivery: Delivery, usual: dict[str | None, float]) -> str:
    if delivery.status != "loaded" or delivery.supplier not in usual:
        return ""
    rows = delivery.rows or 0
    return "many" if rows > 2 * usual[delivery.supplier] else "few" if 2 * rows < usual[delivery.supplier] else ""
