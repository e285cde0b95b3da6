"""Finds the objects that the views need and the lake no longer has. It costs a listing, so no query does it."""

from appendload.config import Feed
from appendload.ledger import Delivery, Ledger, deliveries


def stored_rows(ledger: Ledger) -> set[str]:
    """The keys of its data objects. List them after the ledger, since they are written before their entries."""
    return {stored.key for stored in ledger.lake.store.list(f"{ledger.feed_folder}/data/") if stored.size}


def lost_deliveries(ledger: Ledger, feed: Feed, known: list[Delivery], there: set[str]) -> list[Delivery]:
    """The loaded ones whose rows are not `there`."""
    loaded = [delivery for delivery in known if delivery.status == "loaded" and delivery.data]
    if not (lost := [delivery for delivery in loaded if delivery.data not in there]):
        return []
    # An `erase` or `expire` may have replaced them since the ledger was read.
    still_needed = {delivery.data for delivery in deliveries(Ledger(ledger.lake, ledger.feed_name), feed)}
    return [delivery for delivery in lost if delivery.data in still_needed]
