"""For the commands that a finding advises: `run --mended` and `--only`."""

from appendload.errors import UsageError
from appendload.ledger import Delivery, Ledger, deliveries, retractions
from appendload.ledger.resends import resend_of
from appendload.run.feed_plan import FeedPlan
from appendload.text import shown


def retract_if_replaced(plan: FeedPlan, ledger: Ledger, file_or_id: str) -> str | None:
    """A person says that the supplier has mended this file. Returns what to tell them, if it has failed still."""
    known = deliveries(ledger, plan.feed)
    failed = retractions.find(known, file_or_id)[-1]
    if failed.status != "failed":
        return None
    retract = plan.config.command(f"retract {plan.name} {failed.delivery}")
    if not (other := _replacement(ledger, failed, [own for own in known if own.supplier == failed.supplier])):
        return (
            f"nothing has come in place of {failed.file}. "
            f"To go on without it, run: {retract} --reason 'It cannot be mended'"
        )
    retractions.set_retracted(ledger, failed, True, f"{other.file} has taken its place", replaced=True)
    restore = plan.config.command(f"restore {plan.name} {failed.delivery}")
    return f"{failed.file} is retracted, as {other.file} has taken its place. If it has not, run: {restore}"


def _replacement(ledger: Ledger, failed: Delivery, known: list[Delivery]) -> Delivery | None:
    """One of the same name, or else one that was copied since and belongs to the same time."""
    places = {name: place for place, name in enumerate(ledger.names)}
    failed_at = min(
        place
        for name, place in places.items()
        if name.startswith((f"{failed.delivery}.failure.", f"{failed.delivery}.load."))
    )
    since = [
        other for other in known if other.status == "loaded" and places[f"{other.delivery}.delivery.json"] > failed_at
    ]
    same_name = [other for other in since if other.file_id == failed.file_id]
    is_timed_by_path = failed.batch != failed.delivery
    same_time = [other for other in since if other.batch == failed.batch or not is_timed_by_path]
    return next(iter(same_name), None) or resend_of(failed, known) or next(iter(same_time), None)


def refuse_if_nothing_matches(plans: list[FeedPlan], only: str) -> None:
    if not any(plan.has_file_like(only) for plan in plans):
        raise UsageError(
            f"No file of these feeds matches --only {shown(only, 200)}. "
            "`appendload plan` and the view `deliveries` list them."
        )
