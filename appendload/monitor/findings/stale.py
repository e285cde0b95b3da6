"""Rows that were loaded under an older contract are still served."""

from collections.abc import Iterator

from appendload.monitor.commands import feed_command
from appendload.monitor.findings.kinds import Found, LedgerFinding, Look
from appendload.text import some


def _find(look: Look) -> Iterator[Found]:
    views = look.views
    for supplier, known in views.by_supplier.items():
        if files := [delivery.file for delivery in known if delivery.stale]:
            command = feed_command("reprocess", views.name, supplier)
            message = f"{some(files)} loaded under an older contract or reader. Run: {command}"
            yield Found(supplier, views.feed.of(supplier).contract.hash, message, command)


FINDING = LedgerFinding("stale", _find)
