"""A supplier has corrected or removed a file, and rows that it had outranked have expired since."""

from collections import defaultdict
from collections.abc import Iterator

from appendload.monitor.commands import explain_command
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding
from appendload.monitor.harm import Harm
from appendload.query.expired_needs import Need, needs_of
from appendload.text import some


def _find(context: CheckContext) -> Iterator[Found]:
    by_cause: dict[tuple[str | None, str], list[Need]] = defaultdict(list)
    for need in needs_of(context.group):
        by_cause[need.supplier, need.outranking_load.delivery if need.outranking_load else need.delivery].append(need)
    known = {delivery.delivery: delivery for delivery in context.group.deliveries}
    for (supplier, delivery), needs in by_cause.items():
        files, changed = some(dict.fromkeys(need.file for need in needs)), known[delivery]
        if needs[0].outranking_load:
            what = f"{changed.file} no longer outranks all the rows of {files} that it did, and those have expired"
        else:
            what = f"{files} counts again, and its rows have expired"
        message = f"{what}. So some keys may be missing. Ask the supplier to send them in a new file, then accept this."
        related = [
            delivery
            for delivery in known.values()
            if delivery.file_id == changed.file_id or delivery.batch == changed.batch
        ]
        subject = " ".join([delivery, *(delivery.delivery for delivery in related if delivery.status == "loaded")])
        command = explain_command(context.group.name, delivery)
        yield Found(supplier, subject, message, command, tuple(delivery.delivery for delivery in related))


FINDING = LedgerFinding("expired", _find, Harm.WRONG, None, in_runs=True)
