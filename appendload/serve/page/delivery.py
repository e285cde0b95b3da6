"""What a delivery's page shows."""

from dataclasses import dataclass

from appendload.explain.file import explain_deliveries
from appendload.ledger import Delivery
from appendload.monitor.commands import retract_command
from appendload.query import Session
from appendload.results import DeliveryExplanation
from appendload.serve.page.overview import Rows, rejects_of

_MOST_REJECTS = 20


@dataclass(frozen=True)
class DeliveryPage:
    feed: str
    facts: DeliveryExplanation
    rejects: Rows
    other_versions: list[Delivery]
    command: str
    """To take it out, or to put it back."""


def delivery_pages(session: Session, feed: str, wanted: list[Delivery]) -> list[DeliveryPage]:
    rejects, known = rejects_of(session, feed, wanted, _MOST_REJECTS), session.feed(feed).deliveries
    return [
        DeliveryPage(
            feed,
            facts,
            rejects.get(delivery.delivery, []),
            [other for other in known if other.file_id == delivery.file_id and other is not delivery][-10:],
            f"appendload restore {feed} {delivery.delivery}"
            if delivery.status == "retracted"
            else retract_command(feed, delivery.delivery, "It is wrong"),
        )
        for delivery, facts in zip(wanted, explain_deliveries(session, feed, wanted), strict=True)
    ]


def delivery_page(session: Session, feed: str, delivery: Delivery) -> DeliveryPage:
    return delivery_pages(session, feed, [delivery])[0]
