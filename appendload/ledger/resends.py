"""Finds a file's resend: by its name, or for a delivery that has no raw copy by its bytes."""

from functools import lru_cache

from appendload.config import Feed
from appendload.config.resend_names import RESEND_MARK
from appendload.ledger.entries import DeliveryEntry
from appendload.ledger.ledger import Ledger
from appendload.ledger.statuses import Delivery, deliveries


def with_raw_copy(ledger: Ledger, feed: Feed, copied: DeliveryEntry) -> DeliveryEntry:
    """The delivery whose raw copy to read: this one, or if its copy has gone, a version with the same bytes.

    An unchanged resend is a repeat and is never loaded itself. The first delivery loads, and keeps its received_at.
    """
    if ledger.as_it_stands(copied)["raw"]:
        return copied
    listed = ledger if ledger.number else Ledger(ledger.lake, ledger.feed_name)  # A Dask worker has only a few entries.
    if not any(entry["raw"] and entry["sha256"] == copied["sha256"] for entry in listed.of_kind("delivery")):
        return copied
    twins = {twin.delivery: twin for twin in deliveries(listed, feed) if twin.sha256 == copied["sha256"]}
    file_id = twins[copied["delivery"]].file_id
    resends = (listed.delivery(twin.delivery) for twin in twins.values() if twin.raw and twin.file_id == file_id)
    return next(resends, copied)


@lru_cache(maxsize=100_000)
def first_name(path: str) -> str:
    """The path without words such as `_v2` or ` (1)`."""
    return RESEND_MARK.sub(r"\1", path)


def resend_of(delivery: Delivery, known: list[Delivery]) -> Delivery | None:
    """A file that has loaded since, under a name that says that it takes this one's place."""
    name = first_name(delivery.path)
    later = (
        other for other in reversed(known) if other.status == "loaded" and other.modified_at >= delivery.modified_at
    )
    return next(
        (other for other in later if other.path not in (delivery.path, name) and first_name(other.path) == name), None
    )
