"""A delivery was copied a while ago, and nothing has loaded it."""

from collections.abc import Iterator
from datetime import timedelta

from appendload import times
from appendload.monitor.findings.kinds import Found, LedgerFinding, Look


def _find(look: Look) -> Iterator[Found]:
    views, at = look.views, look.at
    an_hour_ago, command = times.iso(at - timedelta(hours=1)), f"appendload load {views.name}"
    for delivery in views.deliveries:
        if delivery.status == "pending" and views.ledger.delivery(delivery.delivery)["written_at"] <= an_hour_ago:
            message = f"{delivery.file} was copied over an hour ago and is not loaded. Run: {command}"
            yield Found(delivery.supplier, delivery.delivery, message, command)


FINDING = LedgerFinding("pending", _find)
