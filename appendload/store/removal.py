"""Removes objects for good, with their old versions on a versioned bucket."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from appendload.errors import StoreError
from appendload.parallel import each
from appendload.store import Lake, StoredObject
from appendload.store.base import Unreachable


@dataclass
class Removal:
    objects: int = 0
    size: int = 0
    refused: dict[str, str] = field(default_factory=dict)
    """The store's reason for each key that it would not remove, such as a lock or a missing permission."""


def remove(lake: Lake, listed: Iterable[StoredObject]) -> Removal:
    """`listed` comes from a listing with `versions=True`, and each item is one version."""

    def remove_one(stored: StoredObject) -> tuple[StoredObject, str | None]:
        try:
            lake.store.delete(stored.key, stored.version)
        except Unreachable:
            raise
        except StoreError as error:
            return stored, str(error)
        return stored, None

    done, items = Removal(), list(listed)
    # Old versions go first, or a reader could meet one that has become the latest again.
    for latest in (False, True):
        for stored, refusal in each(remove_one, [stored for stored in items if stored.latest == latest], 8):
            if refusal:
                done.refused[stored.key] = refusal
            else:
                done.objects, done.size = done.objects + 1, done.size + stored.size
    return done
