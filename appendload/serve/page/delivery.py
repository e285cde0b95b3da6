"""What a delivery's page shows."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from appendload.explain.file import explain_deliveries
from appendload.ledger import Delivery
from appendload.monitor.commands import retract_command, without_advice
from appendload.query import Session
from appendload.results import DeliveryExplanation
from appendload.serve.page.audience import Audience
from appendload.serve.page.overview import Rows, rejects_of

_MOST_REJECTS = 20
_DETECTED_WITHOUT_VALUES = ("compression", "archive", "format", "encoding", "delimiter", "decimal", "date_order")


@dataclass(frozen=True)
class DeliveryPage:
    feed: str
    facts: DeliveryExplanation
    detected: dict[str, str]
    rejects: Rows
    other_versions: list[Delivery]
    command: str
    """To take it out, or to put it back."""


def delivery_pages(session: Session, feed: str, wanted: list[Delivery], audience: Audience) -> list[DeliveryPage]:
    rejects = rejects_of(session, feed, wanted, _MOST_REJECTS) if audience.sees_values(feed) else {}
    versions = defaultdict(list)
    for delivery in session.feed(feed).deliveries:
        versions[delivery.supplier, delivery.file_id].append(delivery)
    return [
        DeliveryPage(
            feed,
            _as_seen(facts, feed, audience),
            {
                label.replace("_", " ").capitalize(): _in_words(value)
                for label, value in facts["detected"].items()
                if audience.sees_values(feed) or label in _DETECTED_WITHOUT_VALUES
            },
            rejects.get(delivery.delivery, []),
            [other for other in versions[delivery.supplier, delivery.file_id] if other is not delivery][-10:],
            f"appendload restore {feed} {delivery.delivery}"
            if delivery.status == "retracted"
            else retract_command(feed, delivery.delivery, "It is wrong"),
        )
        for delivery, facts in zip(wanted, explain_deliveries(session, feed, wanted), strict=True)
    ]


def _as_seen(facts: DeliveryExplanation, feed: str, audience: Audience) -> DeliveryExplanation:
    seen = facts.copy()
    if audience.is_supplier:  # Our own paths, and the reasons that our people gave, are not theirs to see.
        seen["raw"], seen["events"], seen["warnings"] = "", [], []
        seen["why"] = (
            "" if facts["status"] in ("retracted", "pending") else without_advice(facts["why"], [facts["file"]])
        )
    elif not audience.sees_values(feed):
        seen["covers"], seen["warnings"] = "", []
        seen["why"] = "" if facts["status"] == "failed" else facts["why"]
        seen["events"] = [{"at": event["at"], "what": event["what"].partition(": ")[0]} for event in facts["events"]]
    return seen


def _in_words(value: object) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{key}: {_in_words(inner)}" for key, inner in value.items())
    if isinstance(value, list):
        return ", ".join(map(_in_words, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return {"\t": "tab", " ": "space", "": "empty"}.get(str(value), str(value))
