"""A delivery could not be loaded."""

from collections.abc import Iterator

from appendload.monitor.commands import retry_command
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding
from appendload.monitor.resent import resend_of
from appendload.text import printable


def _find(context: CheckContext) -> Iterator[Found]:
    group = context.group
    for delivery in group.deliveries:
        if delivery.status == "failed":
            known, message = group.by_supplier[delivery.supplier], delivery.error or delivery.file
            if resend := resend_of(delivery, known):
                message += f" {printable(resend.file)} looks like its resend. If it is, retract this one."
            command = retry_command(group.name, group.feed, delivery, known)
            yield Found(delivery.supplier, delivery.delivery, message, command)


FINDING = LedgerFinding("failed", _find)
