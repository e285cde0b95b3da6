"""What became of a file."""

from collections import defaultdict

from appendload.ledger import Delivery, Entry, retractions
from appendload.query import Group, Session, plain_rule
from appendload.results import DeliveryExplanation, Event, FileExplanation
from appendload.text import counted

_HOLDS = {
    "copy": "it is another file's bytes in a second place, so it changes nothing",
    "ahead": "it is held, as its date lies far ahead of the time when it was written",
    "cut": "it is held, as it lacks much of what came before it",
    "old": "it is held, as it has the bytes of an earlier file and would undo what came since",
    "resend": "it is held, as it, or a part that came with it, has the rows of a file that still counts",
    "rewrite": "it is held, as its batch was written again without a part that still counts",
}


def explain_file(session: Session, feed_name: str, file_or_id: str) -> FileExplanation:
    found = retractions.find(session.feed(feed_name).deliveries, file_or_id)
    return FileExplanation(feed=feed_name, deliveries=explain_deliveries(session, feed_name, found))


def explain_deliveries(session: Session, feed_name: str, wanted: list[Delivery]) -> list[DeliveryExplanation]:
    views, covers = session.feed(feed_name), dict[str, str]()
    for group in dict.fromkeys(map(views.group_of, wanted)):
        with session.errors():
            query = f"select delivery, covers from ({plain_rule(group).select('deliveries')})"
            covers.update(session.db.execute(query).fetchall())
    entries = defaultdict(list)
    for entry in sorted(views.entries, key=lambda entry: entry["written_at"]):
        entries[entry.get("delivery")].append(entry)
    return [
        _explain_delivery(
            session, views.group_of(delivery), delivery, covers[delivery.delivery], entries[delivery.delivery]
        )
        for delivery in wanted
    ]


def _explain_delivery(
    session: Session, views: Group, delivery: Delivery, covers: str, entries: list[Entry]
) -> DeliveryExplanation:
    outcomes = [entry for entry in entries if entry["kind"] == "load" or entry["kind"] == "failure"]
    shown = next((entry for entry in outcomes if entry.get("data") == delivery.data), None)
    # An empty snapshot has a load, though none that serves.
    shown = shown or (outcomes[-1] if outcomes and delivery.status == "failed" else None)
    lake_url = session.lake.store.url
    return DeliveryExplanation(
        file=delivery.file,
        delivery=delivery.delivery,
        supplier=delivery.supplier,
        status=delivery.status,
        stale=delivery.stale,
        received_at=delivery.received_at,
        modified_at=delivery.modified_at,
        why=status_reason(views, delivery),
        covers=covers,
        rows=delivery.rows,
        rejected_rows=delivery.rejected_rows,
        raw=delivery.raw and lake_url + delivery.raw,
        sha256=delivery.sha256,
        data=delivery.data and lake_url + delivery.data,
        detected=shown["detected"] if shown else {},
        warnings=shown["warnings"] if shown else [],
        events=[Event(at=entry["written_at"], what=_event(entry)) for entry in entries],
    )


def _event(entry: Entry) -> str:
    if entry["kind"] == "delivery":
        return f"copied from {entry['source_key']} ({counted(entry['size'], 'byte')})"
    if entry["kind"] == "load":
        rows = f"{counted(entry['rows'], 'row')}, {entry['rejected_rows']:,} rejected"
        return f"loaded under contract {entry['contract']}: {rows}"
    if entry["kind"] == "failure":
        return f"failed under contract {entry['contract']}: {entry['error']}"
    if entry["kind"] == "retract":
        return f"retracted{' as replaced' if entry.get('replaced') else ''}: {entry['reason']}"
    if entry["kind"] == "release":
        return f"accepted, and so no longer held: {entry['reason']}"
    if entry["kind"] == "removed":
        return "rolled back by the supplier" if entry.get("rolled_back") else "gone from the supplier"
    events = {
        "spared": "lost rows that have an erased value, under keys that nobody erased",
        "restore": "restored",
        "returned": "back at the supplier",
        "restated": "restated by the parts that replaced it",
    }
    return events.get(entry["kind"], entry["kind"])


def status_reason(views: Group, delivery: Delivery) -> str:
    """Why a delivery has its status."""
    if delivery.status == "retracted":
        last = (delivery.delivery, "retract", delivery.last_retraction)
        entry = next(e for e in views.entries if (e.get("delivery"), e["kind"], e.get("number")) == last)
        return f"its file was retracted: {entry.get('reason')}"
    if delivery.hold:
        return (
            _HOLDS[delivery.hold]
            if delivery.status != "loaded"
            else "its rows count, and its deletes are held: it is cut short"
        )
    if delivery.status == "superseded":
        later = [other for other in views.loaded if other.file_id == delivery.file_id]
        if later and later[-1].file != delivery.file:
            return f"it was replaced by its revision {later[-1].file} ({later[-1].delivery})"
        if not later:
            return "it failed, and a later extraction read the same rows again"
        return f"its file was replaced by a later version ({later[-1].delivery})"
    if delivery.corrected:
        return "it loaded under an older contract and breaks this one, and the supplier has sent the file again"
    if delivery.status == "loaded" and delivery.stale:
        return "it loaded under an older contract; `appendload reprocess` renews it"
    return {
        "repeat": "it has the same bytes as the version before it, so it changes nothing",
        "withdrawn": 'the supplier rolled it back or wrote its batch again without it, and when_removed = "withdraw"',
        "loaded": "its rows count"
        + (", except those that were outranked and have expired" if delivery.expired else ""),
        "failed": delivery.error or "",
        "pending": f"it is copied but not loaded; run `appendload load {views.name}`",
    }[delivery.status]
