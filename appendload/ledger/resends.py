"""Finds the bytes of a delivery that has no raw copy in a resend of the same file."""

from appendload.config import Feed
from appendload.ledger.entries import DeliveryEntry
from appendload.ledger.ledger import Ledger
from appendload.ledger.statuses import deliveries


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
