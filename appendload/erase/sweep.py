"""Checks all that a feed has stored against its erasures, and removes what has been replaced.

It needs only the ledger's hashes, so any process can finish what another began, and several may work at once.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar, cast

from appendload import times
from appendload.config import Config
from appendload.erase import entry_texts
from appendload.erase.deliveries import DeliverySearch, Erased, StoredDelivery
from appendload.errors import StoreError
from appendload.ledger import Entry, Ledger, commits
from appendload.ledger.entries import WHOLE_FEED, SweptEntry, name_of, objects_named_by, objects_needed
from appendload.ledger.entry_set import EntrySet
from appendload.ledger.erasures import checked_through, count_behind, is_sweep_due, last_sweep, spared_in, stale_caches
from appendload.ledger.late_entries import take_in_late_entries
from appendload.ledger.loose_entries import loose_names
from appendload.ledger.rewrites import last_rewrites, objects_in_use, replaced_objects
from appendload.ledger.suppliers import copies_by_supplier
from appendload.load import Lineage
from appendload.load.delivery import lineage_of
from appendload.load.stored_objects import FeedObject, Overtaken, Part, objects_by_delivery
from appendload.parallel import cores, each
from appendload.redact.erasures import Erasures
from appendload.run.pipelines import Pipelines
from appendload.store import Lake, Missing, StoredObject
from appendload.store.lake import VIEW_FILE
from appendload.store.removal import Removal, remove

Result = TypeVar("Result")
_MOST_ROUNDS = 50
_OBJECT = re.compile(r"[^/]+/(raw|data|rejects)/(?:(.*)/)?(?:\w+Z-)?([0-9a-f]{20})-[^/]+")


class Search:
    """One look at a feed: its objects first and then its ledger, so that few are taken for leftovers."""

    def __init__(self, config: Config, lake: Lake, name: str, record: bool, texts: dict[str, str]) -> None:
        self.feed, self.lake = config.feed(name), lake
        self._listed = [found.key for found in lake.store.list(f"{lake.folder_of(name)}/")]
        self.ledger = Ledger(lake, name)
        self.entries = self.ledger.named_entries()
        self.erasures = Erasures(self.ledger, self.feed, record)
        self.erasures.texts = texts
        self._pipelines = Pipelines(self.feed, config.folder)

    def deliveries(self, through: dict[str, int]) -> Iterator[StoredDelivery]:
        objects, entries = objects_by_delivery(self.ledger), defaultdict[str, dict[str, Entry]](dict)
        for name, entry in self.entries.items():
            entries[name.partition(".")[0]][name] = entry
        known = {}
        for supplier, copies in copies_by_supplier(self.ledger, self.feed).items():
            for copied in copies:
                delivery = copied["delivery"]
                known[delivery] = lineage_of(self.feed.of(supplier).contract, copied, supplier), copied["source_key"]
                yield StoredDelivery(
                    *known[delivery], objects.get(delivery, []), entries[delivery], through.get(delivery, 0)
                )
        yield from self._leftovers(known)

    def _leftovers(self, known: dict[str, tuple[Lineage, str]]) -> Iterator[StoredDelivery]:
        """One may be a running loader's. So it is replaced like any object, and a later entry still holds."""
        stored = list(self.entries.values())
        named = {key for entry in stored for key in objects_named_by(entry).values()}
        accounted = named | objects_in_use(stored) | replaced_objects(stored) | set(last_rewrites(stored))
        for key in self._listed:
            if key not in accounted and (found := _OBJECT.fullmatch(key)):
                part, file, delivery = cast(Part, found[1]), found[2] or "", found[3]
                supplier = file.partition("/")[0] if self.feed.has_suppliers and "/" in file else None
                lineage, source_key = known.get(delivery, (Lineage(delivery, file, times.now(), supplier), file))
                yield StoredDelivery(lineage, source_key, [FeedObject(part, key, key)], {})

    def each(
        self, deliveries: list[StoredDelivery], work: Callable[[DeliverySearch], Result]
    ) -> Iterator[tuple[StoredDelivery, Result]]:
        def one(delivery: StoredDelivery) -> tuple[StoredDelivery, Result]:
            with self.lake.scratch(beside_lake=False) as scratch:
                pipeline = self._pipelines.of(delivery.lineage.supplier)
                return delivery, work(DeliverySearch(delivery, self.erasures, pipeline, scratch))

        return each(one, deliveries, cores() + (1 if self.lake.store.root else 4))


@dataclass
class Swept:
    erased: list[Erased] = field(default_factory=list)
    unreadable: dict[str, Erased] = field(default_factory=dict)
    removal: Removal = field(default_factory=Removal)
    versions_unknown: bool = False
    """Whether the store would not list old versions."""


def search_and_replace(
    search: Search, done: Swept, *, is_asked_for: bool, dry_run: bool, drop_unreadable: bool
) -> list[str]:
    """Returns the deliveries that are still unreadable."""
    ledger, count, last = search.ledger, len(search.erasures.entries), last_sweep(search.ledger)
    through, unreadable = checked_through(ledger), set(last["unreadable"] if last else ())
    if is_sweep_due(ledger, search.feed):
        through, unreadable = through | dict.fromkeys(unreadable, 0), set()
    elif is_asked_for:  # Today's config may find what an earlier one could not, in any delivery.
        through, unreadable = {}, set()
    due = [stored for stored in search.deliveries(through) if stored.checked_through < count]
    done.unreadable = {}
    for stored, erased in search.each(due, lambda delivery: delivery.erase(dry_run, drop_unreadable)):
        if erased.parts or erased.mentions:
            done.erased.append(erased)
        if erased.unreadable and stored.entries:
            done.unreadable[stored.lineage.delivery] = erased
    if not dry_run:
        _bring_entries_up_to_date(search)
    return sorted(unreadable | set(done.unreadable))


def _bring_entries_up_to_date(search: Search) -> None:
    """A person's reason may have an erased value in it, and a key that was spared may have been erased since."""
    for name, entry in search.entries.items():
        if "reason" in entry and entry_texts.cleaned(entry, search.erasures.matcher(None)) != entry:
            entry_texts.record_scrub(search.ledger, name, None)
    for delivery, spared in spared_in(search.ledger).items():
        search.erasures.record_spared(delivery, spared["keys"], spared["lines"])


def sweep(
    config: Config, lake: Lake, name: str, texts: dict[str, str] | None = None, drop_unreadable: bool = False
) -> Swept:
    """`texts` has what the hashes stand for, if a person has asked. Unreadable files are then tried again too."""
    done = Swept()
    take_in_late_entries(Ledger(lake, name))
    for _ in range(_MOST_ROUNDS):
        search = Search(config, lake, name, True, {} if texts is None else texts)
        checked = len(done.erased)
        if not search.erasures.entries:
            return done
        try:
            unreadable = search_and_replace(
                search, done, is_asked_for=texts is not None, dry_run=False, drop_unreadable=drop_unreadable
            )
        except (Overtaken, Missing):  # Another erasure may remove an object just after it was checked.
            continue
        if not _scrub(search):
            continue
        has_changed = any(erased.parts for erased in done.erased[checked:])
        if _finish(search, done, unreadable, has_changed):
            return done
    raise StoreError(f"Other erasures of {name} keep coming. Run: appendload erase {name} --resume")


def _scrub(search: Search) -> bool:
    """False if more is to be cleaned than this sweep knew of. It may then have undone a racer's work."""
    ledger = search.ledger.again()
    entry_texts.scrub_commits(ledger, search.erasures)
    now, knew_of = ledger.again(), (len(ledger.of_kind("scrub")), len(search.erasures.entries))
    return (len(now.of_kind("scrub")), len(now.of_kind("erase"))) == knew_of


def _finish(search: Search, done: Swept, unreadable: list[str], has_changed: bool) -> bool:
    """False if another sweep has been recorded meanwhile."""
    lake, ledger, name, last = search.lake, search.ledger, search.ledger.feed_name, last_sweep(search.ledger)
    count, done.removal.refused = len(search.erasures.entries), {}

    def clear(is_doomed: Callable[[StoredObject], bool]) -> None:
        folders = (*lake.folders_of(name), "_tables")
        listed = [found for folder in folders for found in lake.store.list(f"{folder}/", versions=True)]
        done.versions_unknown = lake.store.root is None and any(found.version is None for found in listed)
        # An old version of an object that has gone missing is its only backup.
        lost = objects_needed(ledger.entries()) | {
            found.key for found in listed if found.key.startswith(ledger.folder + commits.START)
        }
        lost -= {found.key for found in listed if found.latest} | replaced
        removal = remove(
            lake,
            (found for found in listed if is_doomed(found) or not (found.latest or found.key in lost)),
        )
        done.removal.objects += removal.objects
        done.removal.size += removal.size
        done.removal.refused |= removal.refused

    replaced = replaced_objects(list(Ledger(lake, name).named_entries().values()))
    # The log has these too, and only its texts are cleaned.
    replaced |= {ledger.folder + loose for loose in loose_names(lake, ledger.feed_folder) if loose in search.entries}
    is_due = has_changed or is_sweep_due(ledger, search.feed)
    view_files = tuple(f"{folder}/{VIEW_FILE}" for folder in lake.folders_of(name))
    caches = (f"{lake.folder_of(name)}/cache/", "_tables/", *view_files) if is_due else ()
    clear(lambda found: found.key in replaced or found.key.startswith(caches))
    refused = sorted(done.removal.refused)
    if is_due or not last or (unreadable, refused) != (last["unreadable"], last["refused"]):
        lake.announce_erasure()
        entry = SweptEntry(
            kind="swept",
            number=(last["number"] if last else 0) + 1,
            erasures=count,
            checked=count_behind(Ledger(lake, name, search.entries), count),
            entries=EntrySet.of(list(search.entries)).model_dump(exclude_none=True),
            contracts=sorted(search.feed.contract_hashes),
            unreadable=unreadable,
            refused=refused,
        )
        written = ledger.append(name_of(WHOLE_FEED, "swept", entry["number"]), entry)
        if written | {"written_at": ""} != entry | {"written_at": ""}:
            return False
    lake.look_again()
    if stale := set(stale_caches(Ledger(lake, name))):
        clear(lambda found: found.key in stale)
    lake.remove_abandoned_scratch()
    return True
