"""A delivery could not be loaded."""

from collections.abc import Iterator
from datetime import datetime

from appendload.monitor.commands import retry_command
from appendload.monitor.findings.kinds import Found, LedgerFinding
from appendload.query import FeedViews


def _find(views: FeedViews, at: datetime) -> Iterator[Found]:
    for one in views.deliveries:
        if one.status == "failed":
            yield Found(one.error or one.file, retry_command(views, one))


FINDING = LedgerFinding("failed", _find)
