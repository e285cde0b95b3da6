"""A message that says it is from a trusted sender was left out."""

from collections import defaultdict
from collections.abc import Iterator

from appendload.monitor.commands import feed_command
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding
from appendload.monitor.harm import Harm
from appendload.text import counted, shown


def _find(context: CheckContext) -> Iterator[Found]:
    group, by_cause = context.group, defaultdict(list)
    if not context.is_first_group or not (refused := group.ledger.of_kind("refused")):
        return

    def today(supplier: str | None) -> str | None:
        return supplier and group.feed.name_today(supplier)

    taken = {(today(copy.get("supplier")), copy["modified_at"]) for copy in group.ledger.of_kind("delivery")}
    for entry in sorted(refused, key=lambda entry: entry["modified_at"]):
        if (today(entry["of_supplier"]), entry["modified_at"]) not in taken:
            by_cause[today(entry["of_supplier"]), entry["reason"]].append(entry)
    for (supplier, reason), entries in by_cause.items():
        newest, earlier = entries[-1], len({entry["modified_at"] for entry in entries}) - 1
        others = f", like {counted(earlier, 'earlier message')}" if earlier else ""
        message = f"{shown(newest['file'], 200)} of {newest['modified_at'][:10]} was left out{others}: {reason}"
        yield Found(supplier, newest["modified_at"], message, feed_command("run", group.name, None))


FINDING = LedgerFinding("refused", _find, Harm.STALE, None)
