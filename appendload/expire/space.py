"""Frees a feed's space: after its objects were replaced, and beforehand if the store is too full to record that."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from appendload.expire.leftovers import remove_leftovers
from appendload.expire.plan import ExpiryPlan
from appendload.ledger import Ledger
from appendload.ledger.rewrites import replaced_objects
from appendload.parallel import each
from appendload.store import Lake, StoredObject
from appendload.store.base import Full
from appendload.store.removal import Removal, remove

Write = Callable[[], object]


def list_feed(lake: Lake, feed_name: str) -> list[StoredObject]:
    return lake.store.list(f"{lake.folder_of(feed_name)}/", versions=True)


def remove_replaced(lake: Lake, feed_name: str) -> Removal:
    """Remove the objects that a rewrite entry has replaced, in this run or in one that was killed."""
    listed, ledger = list_feed(lake, feed_name), Ledger(lake, feed_name)
    replaced = replaced_objects(list(ledger.named_entries().values()))
    doomed = [stored_object for stored_object in listed if stored_object.key in replaced]
    refused = {}
    # Checkpoints have the lost rows too. They go first, so that a killed run still finds a reason to remove them.
    if any(stored_object.key.startswith(f"{ledger.feed_folder}/data/") for stored_object in doomed):
        kept = {pack.key for pack in ledger.log.packs}
        refused = remove(
            lake, (stored_object for stored_object in _caches(ledger, listed) if stored_object.key not in kept)
        ).refused
    removal = remove(lake, doomed)
    removal.refused |= refused
    return removal


def _caches(ledger: Ledger, listed: list[StoredObject]) -> list[StoredObject]:
    return [stored_object for stored_object in listed if stored_object.key.startswith(f"{ledger.feed_folder}/cache/")]


class SpaceMaker:
    """Does a plan's writes. When the store is full, it removes something that no current row needs and tries again."""

    def __init__(self, plan: ExpiryPlan, before_removing: Callable[[], None]) -> None:
        self._plan, self._before_removing = plan, before_removing
        self._other_removals = self._remove_in_order_of_harm()

    def write_all(self, writes: list[Write], workers: int) -> None:
        """Each must be safe to repeat. Those that find no room are done again in turn, in the order given."""

        def attempt(write: Write) -> Write | None:
            with suppress(Full):
                write()
                return write
            return None

        done = set(each(attempt, writes, workers))
        for write in writes:
            if write not in done:
                self.write(write)

    def write(self, write: Write) -> None:
        ledger = self._plan.ledger
        while True:
            try:
                write()
                return
            except Full:
                if not remove_replaced(ledger.lake, ledger.feed_name).objects and not next(self._other_removals, None):
                    raise

    def _remove_in_order_of_harm(self) -> Iterator[Removal]:
        plan, ledger, lake = self._plan, self._plan.ledger, self._plan.ledger.lake
        lake.remove_abandoned_scratch()
        yield remove(lake, _caches(ledger, plan.listed))
        with suppress(Full):
            yield remove_leftovers(ledger, plan.leftovers, beside_lake=False)
        # These are due to go anyway. If the run dies before it has recorded that, the next one records it.
        for due in (plan.raws, plan.rejects):
            keys = {stored.key for stored in due}
            for stored_object in sorted(
                (stored_object for stored_object in plan.listed if stored_object.key in keys),
                key=lambda stored_object: -stored_object.size,
            ):
                self._before_removing()
                yield remove(lake, [stored_object])
