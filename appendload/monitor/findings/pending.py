"""A delivery was copied a while ago, and nothing has loaded it."""

from collections.abc import Iterator
from datetime import timedelta

from appendload import times
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding
from appendload.monitor.harm import Harm


def _find(context: CheckContext) -> Iterator[Found]:
    group, at = context.group, context.at
    an_hour_ago, command = times.iso(at - timedelta(hours=1)), f"appendload load {group.name}"
    for delivery in group.deliveries:
        if delivery.status == "pending" and group.ledger.delivery(delivery.delivery)["written_at"] <= an_hour_ago:
            message = f"{delivery.file} was copied over an hour ago and is not loaded. Run: {command}"
            yield Found(delivery.supplier, delivery.delivery, message, command)


FINDING = LedgerFinding("pending", _find, Harm.STALE, None)
