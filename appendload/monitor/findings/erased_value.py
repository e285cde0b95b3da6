"""A file had an erased value in rows whose keys nobody has erased. Only a person can tell whose they are."""

from collections import defaultdict
from collections.abc import Iterator

from appendload import hashes
from appendload.ledger.erasures import spared_in
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding
from appendload.monitor.harm import Harm
from appendload.text import counted, some


def _find(context: CheckContext) -> Iterator[Found]:
    """Files that have the same keys share a finding, so a daily list raises it once."""
    spared, by_keys = spared_in(context.group.ledger), defaultdict(list)
    for delivery in context.group.deliveries:
        if delivery.delivery in spared and delivery.status in ("loaded", "failed", "pending"):
            by_keys[delivery.supplier, hashes.of_value(spared[delivery.delivery]["keys"]["hashes"])].append(delivery)
    for (supplier, keys), deliveries in by_keys.items():
        newest, entry = deliveries[-1], spared[deliveries[-1].delivery]
        command = f"appendload erase {context.group.name} --keys-in {newest.delivery} --reason 'The same person'"
        message = (
            f"{newest.file} has an erased value under {counted(entry['key_count'], 'key')} that nobody erased, at line "
            f"{some(map(str, entry['lines']))}. Those rows were left out, and the keys' earlier versions stay. "
            f"If they are other people, ask the supplier for a corrected file. If not, run: {command}"
        )
        yield Found(supplier, keys, message, command, tuple(delivery.delivery for delivery in deliveries))


FINDING = LedgerFinding(
    "erased_value",
    _find,
    Harm.WRONG,
    "rows of other keys were left out, because they have an erased value",
    in_runs=True,
)
