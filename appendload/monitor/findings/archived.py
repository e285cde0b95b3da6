"""A supplier's file is in an archive class, so it could not be copied."""

from collections.abc import Iterator

from appendload.ledger.entries import subjects
from appendload.ledger.suppliers import suppliers_of
from appendload.monitor.findings.kinds import Found, LedgerFinding, Look


def _find(look: Look) -> Iterator[Found]:
    views = look.views
    is_first_group = not views.steps.values["members"]
    left_out = subjects(views.ledger.names, "archived") - subjects(views.ledger.names, "delivery")
    for entry in views.ledger.of_kind("archived") if left_out and is_first_group else ():
        if entry["delivery"] in left_out:
            [supplier] = suppliers_of(views.feed, [(entry["of_supplier"], entry["source_key"])])
            what = "it" if entry["is_latest"] else f"its version of {entry['modified_at'][:10]}"
            message = (
                f"{entry['file']} was left out, as {what} is archived. "
                f"The next run copies it once its owner has restored it: {entry['command']}"
            )
            yield Found(supplier, entry["delivery"], message, entry["command"])


FINDING = LedgerFinding("archived", _find)
