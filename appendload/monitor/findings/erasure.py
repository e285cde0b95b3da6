"""An erasure is recorded, but its records may still be in the lake."""

from collections.abc import Iterator

from appendload.ledger.erasures import count_behind, erasures_in, why_unfinished
from appendload.monitor.findings.kinds import Found, LedgerFinding, Look


def _find(look: Look) -> Iterator[Found]:
    views = look.views
    is_first_group = not views.steps.values["members"]
    if is_first_group and (left := why_unfinished(views.ledger, views.feed)):
        erasures = len(erasures_in(views.ledger))
        subject = f"{erasures} {count_behind(views.ledger, erasures)}"
        yield Found(None, subject, f"an erasure is not finished: {left[0]}. Run: {left[1]}", left[1])


FINDING = LedgerFinding("erasure", _find)
