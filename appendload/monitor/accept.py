"""Records that a person has looked at a finding."""

from datetime import datetime

from appendload.errors import UsageError
from appendload.ledger.entries import AcceptanceEntry, name_of
from appendload.monitor.check import check
from appendload.query import Session
from appendload.results import Finding
from appendload.text import shown


def accept(session: Session, feed_name: str, finding_id: str, reason: str, at: datetime) -> Finding:
    if not (reason or "").strip():
        raise UsageError("Give a reason: the ledger keeps it for whoever asks later.")
    finding = next(
        (
            one
            for one in check(session, at, accepted_too=True)
            if one["id"] == finding_id and one["feed"] in (feed_name, None)
        ),
        None,
    )
    if not finding:
        raise UsageError(
            f"Feed {feed_name} has no finding {shown(finding_id)}. `appendload check` shows each one's id."
        )
    entry = AcceptanceEntry(kind="accept", finding=finding_id, check_name=finding["check_name"], reason=reason)
    session.feed(feed_name).ledger.append(name_of(finding_id, "accept"), entry)
    return finding
