"""One delivery's story."""

from typing import Any

from appendload.ledger import Delivery, Entry, marks
from appendload.query import Session
from appendload.query.feed_views import FeedViews
from appendload.rule import literal
from appendload.text import counted


def _event(entry: Entry) -> str:
    if entry["kind"] == "delivery":
        return f"copied from {entry['source_key']} ({counted(entry['size'], 'byte')})"
    if entry["kind"] == "load":
        rows = f"{counted(entry['rows'], 'row')}, {entry['rejected_rows']:,} rejected"
        return f"loaded under contract {entry['contract']}: {rows}"
    if entry["kind"] == "failure":
        return f"failed under contract {entry['contract']}: {entry['error']}"
    return f"retracted: {entry.get('reason')}" if entry["kind"] == "retract" else "restored"


def file_story(session: Session, feed_name: str, file_or_id: str) -> dict[str, Any]:
    views, url = session.feed(feed_name), session.lake.store.url
    told = []
    for one in marks.find(views.deliveries, file_or_id):
        entries = sorted((e for e in views.entries if e.get("delivery") == one.delivery), key=lambda e: e["written_at"])
        outcomes = [entry for entry in entries if entry["kind"] in ("load", "failure")]
        serving = next((entry for entry in outcomes if entry.get("data") == one.data), {})
        listed = f"select covers from ({views.steps.select('deliveries')}) where delivery = {literal(one.delivery)}"
        with session.errors(own=False):
            [(covers,)] = session.db.execute(listed).fetchall()
        facts = {
            fact: getattr(one, fact) for fact in ("file", "delivery", "status", "stale", "received_at", "modified_at")
        }
        told.append(
            facts
            | {"why": status_reason(views, one), "covers": covers, "rows": one.rows, "rejected_rows": one.rejected_rows}
            | {"raw": url + one.raw, "sha256": one.sha256, "data": one.data and url + one.data}
            | {"detected": serving.get("detected", {}), "warnings": serving.get("warnings", [])}
            | {"events": [{"at": entry["written_at"], "what": _event(entry)} for entry in entries]}
        )
    return {"feed": feed_name, "deliveries": told}


def status_reason(views: FeedViews, one: Delivery) -> str:
    """Why a delivery has its status."""
    versions = [other for other in views.deliveries if other.file == one.file]
    if one.status == "retracted":
        last = (one.delivery, "retract", one.last_mark)
        entry = next(e for e in views.entries if (e.get("delivery"), e["kind"], e.get("number")) == last)
        return f"its file was retracted: {entry.get('reason')}"
    if one.status == "superseded":
        later = next(
            (other for other in versions[::-1] if other.status == "loaded" and other.position > one.position), None
        )
        if not later:
            return "it failed, and a later extraction read the same rows again"
        return f"its file was replaced by a later version ({later.delivery})"
    return {
        "repeat": "it has the same bytes as the version before it, so it changes nothing",
        "loaded": "it loaded under an older contract; `appendload reprocess` renews it"
        if one.stale
        else "its rows count",
        "failed": one.error or "",
        "pending": f"it is copied but not loaded; run `appendload load {views.name}`",
    }[one.status]
