"""A delivery could not be loaded."""

from collections.abc import Iterator

from appendload.monitor.commands import retry_command
from appendload.monitor.findings.kinds import Found, LedgerFinding, Look
from appendload.monitor.resent import resend_of
from appendload.text import printable


def _find(look: Look) -> Iterator[Found]:
    views = look.views
    for one in views.deliveries:
        if one.status == "failed":
            known, message = views.by_supplier[one.supplier], one.error or one.file
            if resend := resend_of(one, known):
                message += f" {printable(resend.file)} looks like its resend. If it is, retract this one."
            command = retry_command(views.name, views.feed, one, known)
            yield Found(one.supplier, one.delivery, message, command)


FINDING = LedgerFinding("failed", _find)
