"""Withdraws deliveries, or takes that back."""

from appendload.config import Config
from appendload.errors import UsageError
from appendload.ledger import Ledger, deliveries, marks, state_of
from appendload.report import Outcome, Report
from appendload.store import Lake
from appendload.text import shown


def set_mark(
    config: Config, lake: Lake, name: str, file_or_id: str, kind: str, reason: str | None, every: bool
) -> Report:
    feed, ledger = config.feed(name), Ledger(lake, name)
    if kind == "retract" and not (reason or "").strip():
        raise UsageError("Give a reason: it is what `explain` will show to whoever asks later.")
    found = marks.find(deliveries(ledger, feed), file_or_id)
    if kind == "restore":
        found = [one for one in found if one.status == "retracted"] or found[-1:]
    if len(found) > 1 and not every:
        raise UsageError(
            f"{shown(file_or_id, 200)} has {len(found)} versions. "
            f"Name one by its id, or use --all:{marks.choices(found)}"
        )
    for one in found:
        marks.mark(ledger, one, kind, reason)

    state, ids = state_of(ledger, feed), {one.delivery for one in found}
    report = Report()
    for one in state.deliveries:
        if one.delivery in ids:
            # The restore itself worked, so a delivery that had failed is a matter for a warning.
            status = "pending" if one.status == "failed" else one.status
            report.outcomes.append(Outcome(feed=name, file=one.file, delivery=one.delivery, status=status))
        if one.needs_load and one.file == found[0].file:
            report.warnings.append(f"{name}: {one.file} has a version to load. Run: appendload load {name}")
    if held := state.newest_held_back():
        report.warnings.append(f"{name}: {held}")
    return report
