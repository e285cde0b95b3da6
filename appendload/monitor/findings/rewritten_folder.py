"""A folder was written again in fewer files, in a feed that has no batches and so cannot let them replace it."""

from collections import defaultdict
from collections.abc import Iterator

from appendload.ledger import Delivery
from appendload.monitor.commands import retract_command
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding
from appendload.monitor.harm import Harm
from appendload.text import some


def _find(context: CheckContext) -> Iterator[Found]:
    group = context.group
    gone = {entry["delivery"]: entry for entry in group.ledger.last_seen().values() if "beside_until" in entry}
    if not gone or group.feed.rule.covers:
        return
    folders: dict[str, dict[str, list[Delivery]]] = defaultdict(lambda: defaultdict(list))
    for delivery in group.deliveries:
        if not group.feed.of(delivery.supplier).contract.timed_by_path:
            folders[delivery.path.rpartition("/")[0]][delivery.path].append(delivery)
    for paths in folders.values():
        there = [versions for versions in paths.values() if versions[-1].delivery not in gone]
        if not any(len(versions) > 1 for versions in there):
            continue
        # All that is there now must be newer than the file, and never have been seen beside it.
        oldest = min(versions[-1].modified_at for versions in there)
        first_copied = min(group.ledger.delivery(versions[-1].delivery)["written_at"] for versions in there)
        dropped = [
            last
            for last in (versions[-1] for versions in paths.values())
            if last.delivery in gone and last.status == "loaded" and last.rows
            if last.modified_at < oldest and gone[last.delivery]["written_at"] <= first_copied
        ]
        if dropped:
            message = (
                f"the folder of {some(delivery.file for delivery in dropped)} was written again "
                "without such files, and they "
                'still count. Set a received_at pattern that makes the folder a batch, and when_removed = "withdraw"; '
                "or retract them."
            )
            command = retract_command(group.name, dropped[0].delivery, "The supplier took it back")
            ids = tuple(delivery.delivery for delivery in dropped)
            yield Found(dropped[0].supplier, " ".join(ids), message, command, (*ids, there[0][-1].delivery))


FINDING = LedgerFinding("removed", _find, Harm.WRONG, None, in_runs=True)
