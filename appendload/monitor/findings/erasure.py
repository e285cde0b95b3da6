"""An erasure is recorded, but its records may still be in the lake."""

from collections.abc import Iterator

from appendload.ledger.erasures import count_behind, erasures_in, why_unfinished
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding
from appendload.monitor.harm import Harm


def _find(context: CheckContext) -> Iterator[Found]:
    group = context.group
    if context.is_first_group and (left := why_unfinished(group.ledger, group.feed)):
        erasures = len(erasures_in(group.ledger))
        subject = f"{erasures} {count_behind(group.ledger, erasures)}"
        yield Found(None, subject, f"an erasure is not finished: {left[0]}. Run: {left[1]}", left[1])


FINDING = LedgerFinding("erasure", _find, Harm.WRONG, None)
