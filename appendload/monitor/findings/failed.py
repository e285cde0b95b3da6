"""A delivery could not be loaded."""

from collections.abc import Iterator

from appendload.monitor.commands import retry_command
from appendload.monitor.findings.kinds import Found, LedgerFinding, Look


def _find(look: Look) -> Iterator[Found]:
    views = look.views
    for one in views.deliveries:
        if one.status == "failed":
            command = retry_command(views.name, views.feed, one, views.by_supplier[one.supplier])
            yield Found(one.supplier, one.delivery, one.error or one.file, command)


FINDING = LedgerFinding("failed", _find)
