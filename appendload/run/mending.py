"""For the commands that a finding advises: `run --mended` and `--only`."""

import re

from appendload.errors import UsageError
from appendload.ledger import Delivery, Ledger, deliveries, retractions
from appendload.ledger.resends import resend_of
from appendload.run.feed_plan import FeedPlan
from appendload.text import shown

_ALIKE, _MOST_COMPARED = 0.9, 50


def retract_if_replaced(plan: FeedPlan, ledger: Ledger, file_or_id: str) -> str | None:
    """A person says that the supplier has mended this file. Returns what to tell them, if it has failed still."""
    known = deliveries(ledger, plan.feed)
    failed = retractions.find(known, file_or_id)[-1]
    if failed.status != "failed":
        return None
    retract = plan.config.command(f"retract {plan.name} {failed.delivery}")
    if not (other := _replacement(ledger, failed, [own for own in known if own.supplier == failed.supplier])):
        return (
            f"no file has clearly come in place of {failed.file}. "
            f"If one has, run `{retract} --replaced --reason 'It was sent again'`. "
            f"To go on without it, run: {retract} --reason 'It cannot be mended'"
        )
    retractions.set_retracted(ledger, failed, True, f"{other.file} has taken its place", replaced=True)
    restore = plan.config.command(f"restore {plan.name} {failed.delivery}")
    return f"{failed.file} is retracted, as {other.file} has taken its place. If it has not, run: {restore}"


def _replacement(ledger: Ledger, failed: Delivery, known: list[Delivery]) -> Delivery | None:
    """One that is named as its resend; or one that was copied since, and has its name or nearly its content."""
    places = {name: place for place, name in enumerate(ledger.names)}
    outcomes = (f"{failed.delivery}.failure.", f"{failed.delivery}.load.")
    failed_at = min(place for name, place in places.items() if name.startswith(outcomes))
    since = [
        other for other in known if other.status == "loaded" and places[f"{other.delivery}.delivery.json"] > failed_at
    ]
    same_name = (other for other in since if other.file_id == failed.file_id)
    if found := next(same_name, None) or resend_of(failed, known):
        return found
    is_timed_by_path, words = failed.batch != failed.delivery, _words(ledger, failed)
    same_time = [other for other in since if other.batch == failed.batch or not is_timed_by_path][:_MOST_COMPARED]
    return next((other for other in same_time if len(words & _words(ledger, other)) > _ALIKE * len(words)), None)


def _words(ledger: Ledger, delivery: Delivery) -> set[bytes]:
    """Those at the start of its raw copy. A compressed file shares few with any other."""
    start = ledger.lake.store.read_part(delivery.raw, 0, 1 << 16) if delivery.raw else b""
    return set(re.findall(rb"\w+", start.lower()))


def refuse_if_nothing_matches(plans: list[FeedPlan], only: str) -> None:
    if not any(plan.has_file_like(only) for plan in plans):
        raise UsageError(
            f"No file of these feeds matches --only {shown(only, 200)}. "
            "`appendload plan` and the view `deliveries` list them."
        )
