"""The built-in findings, in the order in which they are shown. `kinds.py` says what each must define."""

from appendload.monitor.findings import (
    columns,
    failed,
    hole,
    incomplete,
    left_over,
    missing,
    pending,
    shrink,
    stale,
    too_wide,
)
from appendload.monitor.findings.kinds import LedgerFinding, RowFinding

FINDINGS: list[LedgerFinding | RowFinding] = [
    missing.FINDING,
    failed.FINDING,
    pending.FINDING,
    stale.FINDING,
    incomplete.FINDING,
    shrink.FINDING,
    columns.FINDING,
    left_over.FINDING,
    too_wide.FINDING,
    hole.FINDING,
]
