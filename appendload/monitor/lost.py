"""Finds the objects that the views need and the lake no longer has. It costs a listing, so no query does it."""

from appendload.config import Feed
from appendload.ledger import Delivery, Ledger, deliveries


def lost_deliveries(ledger: Ledger, feed: Feed, known: list[Delivery]) -> list[Delivery]:
    """The loaded ones whose rows are gone."""
    loaded = [one for one in known if one.status == "loaded" and one.data]
    there = {item.key for item in ledger.lake.store.list(f"{ledger.feed_folder}/data/")} if loaded else set()
    if not (lost := [one for one in loaded if one.data not in there]):
        return []
    # An `erase` or `expire` may have replaced them since the ledger was read.
    still_needed = {one.data for one in deliveries(Ledger(ledger.lake, ledger.feed_name), feed)}
    return [one for one in lost if one.data in still_needed]
