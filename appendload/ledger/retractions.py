"""Retracts deliveries and restores them."""

from appendload import times
from appendload.errors import UsageError
from appendload.ledger.entries import RetractionEntry, name_of
from appendload.ledger.ledger import Ledger
from appendload.ledger.statuses import Delivery
from appendload.text import printable, shown, suggestion


def find(known: list[Delivery], file_or_id: str) -> list[Delivery]:
    """The versions of a path, or the one delivery with that id. A name without its folders will do if it is unique."""
    for found in (
        [delivery for delivery in known if delivery.delivery == file_or_id],
        [delivery for delivery in known if delivery.path == file_or_id],
        [delivery for delivery in known if delivery.file == file_or_id],
        [delivery for delivery in known if len(file_or_id) >= 8 and delivery.delivery.startswith(file_or_id)],
        [
            delivery
            for delivery in known
            if delivery.source_key == file_or_id or delivery.file.endswith(f"/{file_or_id}")
        ],
    ):
        if len({delivery.path for delivery in found}) > 1:
            raise UsageError(f"{shown(file_or_id, 200)} fits several files. Name one by its id:{choices(found)}")
        if found:
            return found
    hint = suggestion(file_or_id, dict.fromkeys(delivery.file for delivery in known)) if known else "It has none yet."
    raise UsageError(f"This feed has no delivery {shown(file_or_id, 200)}. {hint}")


def choices(found: list[Delivery]) -> str:
    lines = (
        f"\n  {delivery.delivery}  {times.brief(delivery.modified_at)}  {delivery.status}  {printable(delivery.path)}"
        for delivery in found
    )
    return "".join(list(lines)[-30:])


def set_retracted(
    ledger: Ledger, delivery: Delivery, retracted: bool, reason: str | None, replaced: bool = False
) -> None:
    """Append a `retract` or `restore` entry, unless the delivery is like that already."""
    state, number = (delivery.status == "retracted", delivery.replaced), delivery.last_retraction
    while state != (retracted, replaced):
        number += 1
        entry = RetractionEntry(
            kind="retract" if retracted else "restore", delivery=delivery.delivery, number=number, reason=reason
        )
        if replaced:
            entry["replaced"] = True
        written = ledger.append(name_of(delivery.delivery, "mark", number), entry)
        state = written["kind"] == "retract", written.get("replaced", False)
