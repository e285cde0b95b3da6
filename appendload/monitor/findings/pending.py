"""A delivery was copied a while ago, and nothing has loaded it."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from appendload import times
from appendload.monitor.findings.kinds import Found, LedgerFinding
from appendload.query import FeedViews


def _find(views: FeedViews, at: datetime) -> Iterator[Found]:
    an_hour_ago, command = times.iso(at - timedelta(hours=1)), f"appendload load {views.name}"
    for one in views.deliveries:
        if one.status == "pending" and views.ledger.delivery(one.delivery)["written_at"] <= an_hour_ago:
            yield Found(f"{one.file} was copied over an hour ago and is not loaded. Run: {command}", command)


FINDING = LedgerFinding("pending", _find)
