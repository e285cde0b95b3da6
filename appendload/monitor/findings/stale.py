"""Rows that were loaded under an older contract are still served."""

from collections.abc import Iterator

from appendload.monitor.commands import explain_command, feed_command
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding
from appendload.monitor.harm import Harm
from appendload.text import some


def _find(context: CheckContext) -> Iterator[Found]:
    group = context.group
    for supplier, known in group.by_supplier.items():
        if stale := [delivery for delivery in known if delivery.stale]:
            message = f"{some(delivery.file for delivery in stale)} loaded under an older contract or reader."
            command = feed_command("reprocess", group.name, supplier)
            if all(delivery.error for delivery in stale):
                message += (
                    " The current contract refuses them. Mend the config or have them sent again, then reprocess."
                )
                command = explain_command(group.name, stale[-1].delivery)
            yield Found(supplier, group.feed.of(supplier).contract.hash, f"{message} Run: {command}", command)


FINDING = LedgerFinding("stale", _find, Harm.STALE, None)
