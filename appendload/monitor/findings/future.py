"""A file's received_at lies ahead, so it outranks all that comes until then."""

from collections.abc import Iterator
from datetime import timedelta

from appendload import times
from appendload.monitor.commands import retract_command
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding, received
from appendload.monitor.harm import Harm

_A_DAY = timedelta(days=1)


def _find(context: CheckContext) -> Iterator[Found]:
    accepted = {entry["delivery"] for entry in context.group.entries if entry["kind"] == "release"}
    for known in (delivery for delivery in context.group.loaded if delivery.delivery not in accepted):
        # With `--at` in the past, a file that was written after that time had just not come yet.
        if received(known) > (context.at if known.modified_at <= context.at else max(context.at, times.now())) + _A_DAY:
            message = (
                f"{known.file} counts as received on {times.brief(known.received_at)} UTC, "
                "so it outranks all that comes "
                "until then. If that time is wrong, retract it and have it sent again, or correct received_at."
            )
            command = retract_command(context.group.name, known.delivery, "Its time is wrong")
            yield Found(known.supplier, known.delivery, message, command, (known.delivery,))


FINDING = LedgerFinding("future", _find, Harm.WRONG, None, in_runs=True)
