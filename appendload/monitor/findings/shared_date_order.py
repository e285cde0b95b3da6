"""A supplier's dates are read in the feed's order of day and month, and none of them shows that order to be its own."""

from collections.abc import Iterator

from appendload.monitor.commands import explain_command
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding
from appendload.monitor.harm import Harm


def _find(context: CheckContext) -> Iterator[Found]:
    group = context.group
    sharing = [name for name in group.by_supplier if name and not group.feed.of(name).has_own_date_order]
    if len(sharing) < 2 or not (order := group.feed.of(sharing[0]).contract.read.date_order):
        return
    for supplier in sharing:
        loads = {
            delivery: group.detected[delivery.delivery] for delivery in group.by_supplier[supplier] if delivery.data
        }
        proofs = {
            delivery: {member.get("date_order_proved") for member in (found, *found.get("members", {}).values())}
            for delivery, found in loads.items()
        }
        unproved = [delivery for delivery, proof in proofs.items() if False in proof]
        if unproved and not any(True in proof for proof in proofs.values()):
            message = (
                f"the dates of {unproved[-1].file} could be read in two ways, and were read in the feed's date_order, "
                f'"{order}". Set read.date_order in this supplier\'s own table, and reprocess if it differs.'
            )
            command = explain_command(group.name, unproved[-1].delivery)
            yield Found(supplier, "date_order", message, command, tuple(delivery.delivery for delivery in unproved))


FINDING = LedgerFinding("supplier", _find, Harm.WRONG, None, in_runs=True)
