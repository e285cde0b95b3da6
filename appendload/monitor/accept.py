"""Records that a person has looked at a finding, and releases what it held."""

from datetime import datetime

from appendload import hashes
from appendload.errors import UsageError
from appendload.ledger.entries import AcceptanceEntry, ReleaseEntry, name_of
from appendload.monitor.check import check_in_detail
from appendload.monitor.findings.held import REASON_OF
from appendload.query import Session
from appendload.results import Finding
from appendload.text import shown


def accept(session: Session, feed_name: str, finding_id: str, reason: str, at: datetime) -> Finding:
    if not (reason or "").strip():
        raise UsageError("Give a reason: the ledger keeps it for whoever asks later.")
    for finding, about, *_ in check_in_detail(session, at, accepted_too=True):
        if finding["id"] == finding_id and finding["feed"] in (feed_name, None):
            _record(session, feed_name, finding, about, reason)
            return finding
    raise UsageError(f"Feed {feed_name} has no finding {shown(finding_id)}. `appendload check` shows each one's id.")


def _record(session: Session, feed_name: str, finding: Finding, about: list[str], reason: str) -> None:
    """The newest is released first. So if this is killed, the finding is still there for the rest."""
    queries = session.feed(feed_name)
    hold = REASON_OF.get(finding["check_name"]) if finding["feed"] else None
    for delivery in reversed(queries.deliveries):
        # A delivery has no hold of its own if only some of its deletes are held.
        if hold and delivery.delivery in about and (delivery.hold or "cut") == hold:
            release = ReleaseEntry(
                kind="release", delivery=delivery.delivery, hold=hold, finding=finding["id"], reason=reason
            )
            queries.ledger.append(name_of(delivery.delivery, "release", hashes.of_value(hold, 8)), release)
    entry = AcceptanceEntry(kind="accept", finding=finding["id"], check_name=finding["check_name"], reason=reason)
    queries.ledger.append(name_of(finding["id"], "accept"), entry)
