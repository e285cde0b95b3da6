"""Withdraws deliveries, or takes that back."""

import logging
from typing import Literal

from appendload.config import Config
from appendload.errors import DataError, UsageError
from appendload.ledger import Delivery, Ledger, deliveries, deliveries_and_warnings, retractions
from appendload.ledger.entries import RetractionEntry
from appendload.report import Outcome, Report
from appendload.store import Lake
from appendload.text import printable, shown, some

log = logging.getLogger(__name__)


class _RetractionReport(Report):
    @property
    def exit_code(self) -> int:
        """Always 0. Restoring a delivery works even if that delivery had failed."""
        return 0


def retract(
    config: Config, lake: Lake, name: str, file_or_id: str, reason: str, every_version: bool, replaced: bool
) -> Report:
    feed, ledger = config.feed(name), Ledger(lake, name)
    if not (reason or "").strip():
        raise UsageError("Give a reason: it is what `explain` will show to whoever asks later.")
    found = _one_unless(every_version, retractions.find(deliveries(ledger, feed), file_or_id), file_or_id)
    _refuse_if_expired(config, ledger, found, "retract")
    for delivery in found:
        retractions.set_retracted(ledger, delivery, True, reason, replaced)
    return _report(config, ledger, found)


def restore(config: Config, lake: Lake, name: str, file_or_id: str, every_version: bool) -> Report:
    feed, ledger = config.feed(name), Ledger(lake, name)
    versions = retractions.find(deliveries(ledger, feed), file_or_id)
    retracted = [delivery for delivery in versions if delivery.status == "retracted"]
    found = _one_unless(every_version, retracted or versions[-1:], file_or_id)
    _refuse_if_expired(config, ledger, found, "restore")
    for delivery in found:
        retractions.set_retracted(ledger, delivery, False, None)
    return _report(config, ledger, found)


def _one_unless(every_version: bool, found: list[Delivery], asked: str) -> list[Delivery]:
    if len(found) > 1 and not every_version:
        raise UsageError(
            f"{shown(asked, 200)} has {len(found)} versions. "
            f"Name one by its id, or use --all:{retractions.choices(found)}"
        )
    return found


def _refuse_if_expired(
    config: Config, ledger: Ledger, found: list[Delivery], kind: Literal["retract", "restore"]
) -> None:
    if not any(entry.get("horizon") for entry in ledger.entries()):
        return
    from appendload.query import FeedQueries, Session
    from appendload.query.expired_needs import Need, expired_needs

    def needs_with(more: list[RetractionEntry]) -> list[Need]:
        with Session(config, ledger.lake) as session, session.errors():
            feed, entries = config.feed(ledger.feed_name), [*ledger.entries(), *more]
            return expired_needs(FeedQueries(session.db, session.scans, ledger, feed, entries))

    marks = [
        RetractionEntry(kind=kind, delivery=delivery.delivery, number=delivery.last_retraction + 1, reason=None)
        for delivery in found
    ]
    known = {need.cause for need in needs_with([])}
    if files := dict.fromkeys(need.file for need in needs_with(marks) if need.cause not in known):
        raise DataError(
            f"To {kind} {shown(found[0].file, 200)} needs rows of {some(files)} that have expired, so nothing was "
            "changed. Ask the supplier to send the right rows in a new file."
        )


def _report(config: Config, ledger: Ledger, changed: list[Delivery]) -> Report:
    name, ids = ledger.feed_name, {delivery.delivery for delivery in changed}
    known, warnings = deliveries_and_warnings(ledger, config.feed(name))
    report = _RetractionReport()
    for delivery in known:
        if delivery.delivery in ids:
            error = printable(delivery.error) if delivery.error and delivery.status == "failed" else None
            report.outcomes.append(
                Outcome(
                    feed=name,
                    supplier=delivery.supplier,
                    file=delivery.file,
                    delivery=delivery.delivery,
                    status=delivery.status,
                    error=error,
                )
            )
            log.info("%s: %s is now %s", name, printable(delivery.file), delivery.status)
        if delivery.needs_load and delivery.status != "failed" and delivery.file_id == changed[0].file_id:
            report.warnings.append(f"{name}: {delivery.file} has a version to load. Run: appendload load {name}")
    if warning := warnings.get(changed[0].supplier):
        report.warnings.append(f"{name}: {warning}")
    return report
