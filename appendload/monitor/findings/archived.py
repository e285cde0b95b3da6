"""A supplier's file is in an archive class, so it could not be copied."""

from collections.abc import Iterator

from appendload.ledger.entries import name_of
from appendload.ledger.suppliers import suppliers_of
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding
from appendload.monitor.harm import Harm


def _find(context: CheckContext) -> Iterator[Found]:
    group = context.group
    for entry in group.ledger.of_kind("archived") if context.is_first_group else ():
        if not group.ledger.has(name_of(entry["delivery"], "delivery")):
            [supplier] = suppliers_of(group.feed, [(entry["of_supplier"], entry["source_key"])])
            what = "it" if entry["is_latest"] else f"its version of {entry['modified_at'][:10]}"
            message = (
                f"{entry['file']} was left out, as {what} is archived. "
                f"The next run copies it once its owner has restored it: {entry['command']}"
            )
            yield Found(supplier, entry["delivery"], message, entry["command"])


FINDING = LedgerFinding("archived", _find, Harm.STALE, None)
