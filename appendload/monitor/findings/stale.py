"""Rows that were loaded under an older contract are still served."""

from collections.abc import Iterator

from appendload.monitor.commands import feed_command
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding
from appendload.monitor.harm import Harm
from appendload.text import some


def _find(context: CheckContext) -> Iterator[Found]:
    group = context.group
    for supplier, known in group.by_supplier.items():
        if files := [delivery.file for delivery in known if delivery.stale]:
            command = feed_command("reprocess", group.name, supplier)
            message = f"{some(files)} loaded under an older contract or reader. Run: {command}"
            yield Found(supplier, group.feed.of(supplier).contract.hash, message, command)


FINDING = LedgerFinding("stale", _find, Harm.STALE, None)
