"""Clears the objects that crashed loaders wrote and never named in an entry."""

import time
from datetime import timedelta

from appendload import times
from appendload.ledger import Ledger
from appendload.ledger.rewrites import objects_in_use, replaced_objects
from appendload.store import Archived, Missing, StoredObject
from appendload.store.removal import Removal, remove

GRACE = timedelta(days=1)
_FROM_OBJECT_TO_ENTRY = 2  # Seconds that a running loader is given to write its entry.


def old_leftovers(ledger: Ledger, listed: list[StoredObject]) -> list[StoredObject]:
    """`listed` must be from before the ledger was listed. If that is empty, it may have been lost, so none is taken."""
    entries, folder = list(ledger.named_entries().values()), ledger.feed_folder
    accounted = objects_in_use(entries) | replaced_objects(entries)
    accounted |= {stored.key for stored in listed if stored.modified > times.now() - GRACE}
    folders = (f"{folder}/raw/", f"{folder}/data/", f"{folder}/rejects/")
    return [
        stored
        for stored in listed
        if entries
        and stored.key.startswith(folders)
        and not stored.key.startswith(f"{folder}/rejects/none-")
        and stored.key not in accounted
    ]


def remove_leftovers(ledger: Ledger, leftovers: list[StoredObject], beside_lake: bool = True) -> Removal:
    """A loader that does the same file again finds its object there, and names it. Such an object is put back."""
    lake, keys = ledger.lake, sorted({stored.key for stored in leftovers if stored.latest})
    with lake.scratch(beside_lake=beside_lake) as scratch:
        copies = {}
        for number, key in enumerate(keys):
            try:
                lake.store.download(key, scratch / str(number))
                copies[key] = scratch / str(number)
            except (Missing, Archived):
                continue
        removal = remove(lake, leftovers)
        if copies:
            time.sleep(_FROM_OBJECT_TO_ENTRY)
            in_use = objects_in_use(list(Ledger(lake, ledger.feed_name).named_entries().values()))
            for key in sorted(in_use & copies.keys()):
                lake.store.upload(key, copies[key])
    return removal
