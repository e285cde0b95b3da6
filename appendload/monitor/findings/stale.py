"""Rows that were loaded under an older contract are still served."""

from collections.abc import Iterator
from datetime import datetime

from appendload.monitor.findings.kinds import Found, LedgerFinding
from appendload.query import FeedViews
from appendload.text import some


def _find(views: FeedViews, at: datetime) -> Iterator[Found]:
    command = f"appendload reprocess {views.name}"
    if files := [one.file for one in views.deliveries if one.stale]:
        yield Found(f"{some(files)} loaded under an older contract. Run: {command}", command)


FINDING = LedgerFinding("stale", _find)
