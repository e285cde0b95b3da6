"""A delivery could not be loaded."""

from collections.abc import Iterator

from appendload.monitor.commands import retry_command
from appendload.monitor.findings.kinds import Found, LedgerFinding, Look
from appendload.monitor.resent import resend_of
from appendload.text import printable


def _find(look: Look) -> Iterator[Found]:
    views = look.views
    for delivery in views.deliveries:
        if delivery.status == "failed":
            known, message = views.by_supplier[delivery.supplier], delivery.error or delivery.file
            if resend := resend_of(delivery, known):
                message += f" {printable(resend.file)} looks like its resend. If it is, retract this one."
            command = retry_command(views.name, views.feed, delivery, known)
            yield Found(delivery.supplier, delivery.delivery, message, command)


FINDING = LedgerFinding("failed", _find)
