"""A delivery could not be loaded."""

from collections.abc import Iterator

from appendload.ledger.resends import resend_of
from appendload.monitor.commands import retry_command
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding, received
from appendload.monitor.harm import Harm
from appendload.text import printable


def _find(context: CheckContext) -> Iterator[Found]:
    group = context.group
    for delivery in group.deliveries:
        if delivery.status == "failed":
            known, message = group.by_supplier[delivery.supplier], delivery.error or delivery.file
            if resend := resend_of(delivery, known):
                message += f" {printable(resend.file)} looks like its resend. If it is, retract this one."
            command = retry_command(group, delivery, known)
            is_mended = context.has_snapshot_after(delivery.supplier, received(delivery))
            yield Found(
                delivery.supplier, delivery.delivery, message, command, harm=Harm.HISTORY if is_mended else None
            )


FINDING = LedgerFinding("failed", _find, Harm.STALE, "a file could not be loaded")
