"""What all sources of files share: listing the files that are ready, planning, and the safe copy."""

import re
import time
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Protocol

from appendload import times
from appendload.config import Feed, Location
from appendload.config.patterns import WILDCARD
from appendload.errors import StoreError
from appendload.ledger import DeliveryEntry, Ledger, Selection
from appendload.ledger.batches import SourcePath
from appendload.ledger.entries import PresenceEntry
from appendload.ledger.suppliers import copies_by_supplier
from appendload.sources.base import Fetched, NotCopied, Plan, Source, SourceContext, SourceFile
from appendload.sources.paths import SourcePaths, as_text
from appendload.sources.removals import Presence
from appendload.sources.settle import FURTHEST_AHEAD, Unsettled
from appendload.sources.versions import delivery_id, unseen_versions, with_ids_in_ledger
from appendload.store import Changed, Denied, Missing, StoredObject
from appendload.store.base import Listing
from appendload.text import of_supplier, shown, some

_FINE_TICK, _COARSE_TICK = 0.02, 2.0  # Seconds: a kernel's, and that of FAT or of a server that gives whole seconds.
_FURTHEST_BEHIND = timedelta(minutes=5)  # Of the clock that stamps the files.
Copies = dict[str | None, list[DeliveryEntry]]
ListedFiles = dict[str | None, list[SourceFile]]


class FileStore(Protocol):
    """The part of a `Store` that reads. `store/base.py` describes each method."""

    url: str

    def peek(self) -> list[str]: ...

    def download(self, what: str | StoredObject, target: Path) -> str: ...

    def list(self, prefix: str = "", *, versions: bool = False, depth: int | None = None) -> Listing: ...


class FileSource(Source):
    """A subclass only has to open a folder."""

    plans_from_listing = True

    def __init__(self, feed: Feed, context: SourceContext) -> None:
        super().__init__(feed, context)
        self.paths = SourcePaths(feed, context.owner, self.location, self.is_folder)
        self.store = self.open_folder(self.paths.folder)
        self._waiting: set[str] = set()
        """The folders that wait for their marker."""
        self._listed_at = time.monotonic()
        self._unsettled = Unsettled(feed, self.default_settle())

    @abstractmethod
    def open_folder(self, folder: str) -> FileStore:
        """A store whose keys start below this folder of the location. It is "" or ends with `/`."""

    def default_settle(self) -> str | None:
        """How long a file must be unchanged, if this source shows files that are still being written."""
        return None

    def is_folder(self, path: str) -> bool:
        """Whether a path with no wildcard and no final `/` names a folder rather than a file."""
        return False

    def has_gone(self) -> bool:
        """Whether the source's own folder is not there. A bucket has no folders, so there it cannot be told."""
        return False

    def folder_to_compare(self) -> str:
        """If the source's own folder is empty, the warning shows what this one has."""
        return ""

    def list_files(self) -> list[SourceFile]:
        listed = self._ready_files(self.context.warn)
        self._listed_at = time.monotonic()
        return listed

    def download_url(self, target: Path) -> None:
        folder, slash, name = self.location.path.rpartition("/")
        self.open_folder(folder + slash).download(name, target)

    def _ready_files(self, warn: Callable[[str], None]) -> list[SourceFile]:
        depth = None if "**" in self.paths.glob else self.paths.glob.count("/") + 1
        prefix = WILDCARD.split(self.paths.glob)[0]
        if self.paths.markers:
            prefix = prefix[: prefix.rfind("/") + 1]
        everything = self.store.list(prefix, versions=True, depth=depth)
        files = [stored for stored in everything if self._is_data(stored.key)]
        if not files:
            which = " that exclude leaves in" if self.paths.has_excludes else ""
            warn(f"source {shown(self.location.url, 200)} matches no file{which}. {self._what_is_there()}")
        for stored in (stored for stored in files if not self.paths.is_ours(stored.key)):
            supplier = self.paths.supplier_of(stored.key)
            own = self.feed.of(supplier).source.location
            if isinstance(own, Location) and not re.fullmatch(
                own.key_regex or ".*", self.paths.base + as_text(stored.key)
            ):
                warn(f"{of_supplier(supplier)}it has a source of its own, so {shown(stored.key, 200)} is not read.")
                break
        files = [stored for stored in files if self.paths.is_ours(stored.key)]
        waiting = self._not_ready(files, everything) if self.paths.markers else {}
        for marker in sorted(set(waiting.values())):
            folders = {self.paths.folder_of(key) or "./" for key, wanted in waiting.items() if wanted == marker}
            warn(f"waiting for {marker} in {some(sorted(folders))}.")
        self._waiting.update(map(self.paths.folder_of, waiting))
        return self._identified(self._settled([stored for stored in files if stored.key not in waiting], warn))

    def _settled(self, files: list[StoredObject], warn: Callable[[str], None]) -> list[StoredObject]:
        if not self._unsettled.is_possible:
            return files
        for stored in files:
            self._unsettled.consider(self.paths.path(stored.key), stored.modified)
        if warning := self._unsettled.warning():
            warn(warning)
        return [stored for stored in files if not self._unsettled.includes(self.paths.path(stored.key))]

    def path_of(self, key: str) -> SourcePath | None:
        """What a run would call the file at this key of the store, or None if it would not take it."""
        if not (self._is_data(key) and self.paths.is_ours(key)):
            return None
        return self.paths.path(key)

    def _identified(self, files: list[StoredObject]) -> list[SourceFile]:
        found, same_time, same_id = [], Counter[object](), Counter[str]()
        for stored in files:
            file = as_text(stored.key)
            source_key = self.paths.base + file
            first = delivery_id(source_key, stored, self.context.owner)
            # A, B, A within one second: only the version id tells the two A apart.
            delivery = delivery_id(source_key, stored, self.context.owner, True) if same_id[first] else first
            source_file = SourceFile(
                delivery=delivery,
                file=file,
                source_key=source_key,
                modified=stored.modified,
                size=stored.size,
                sequence=same_time[file, stored.modified],
                handle=stored,
                supplier=self.paths.supplier_of(stored.key),
                is_latest=stored.latest,
                ended=stored.ended,
            )
            found.append(source_file)
            same_id[first] += 1
            same_time[file, stored.modified] += 1
        return found

    def _is_data(self, key: str) -> bool:
        is_in_lake = self.context.lake_root and f"{self.store.url}{key}".startswith(f"{self.context.lake_root}/")
        return not is_in_lake and self.paths.is_data(key)

    def _not_ready(self, files: list[StoredObject], everything: list[StoredObject]) -> dict[str, str]:
        """The marker that each such key waits for. A marker releases its own folder and those below it."""
        there = {
            Path(stored.key) for stored in everything if stored.latest and Path(stored.key).name in self.paths.markers
        }
        wanted = {stored.key: self.paths.settings_for(stored.key).source.ready_marker for stored in files}
        return {
            key: marker
            for key, marker in wanted.items()
            if marker and there.isdisjoint(folder / marker for folder in Path(key).parents)
        }

    def _what_is_there(self) -> str:
        try:
            if there := self.store.peek():
                return f"{self.store.url} has: {some(map(as_text, there), 8)}."
            above = self.open_folder(self.folder_to_compare())
            beside = some(map(as_text, above.peek()), 8) or "nothing"
            return f"{self.store.url} is empty or missing; {above.url} has: {beside}."
        except StoreError:
            return f"{self.store.url} could not be listed to show what is there."

    def plan(self, listed: list[SourceFile], ledger: Ledger, asked: Selection, full: bool) -> Plan:
        suppliers = {file.supplier for file in listed if file.supplier}
        if (
            not listed
            and self.has_gone()
            and any(self._was_looked_for(copy["source_key"]) for copy in ledger.of_kind("delivery"))
        ):
            raise Missing(
                f"The folder {self.store.url} has gone, though files have come from it. Mount it, or correct source. "
                "If no more will come, make an empty folder there."
            )
        if not listed:
            return Plan([], [], asked, [], suppliers)
        copied, unseen = copies_by_supplier(ledger, self.feed), []
        by_supplier = self._by_supplier(listed, copied, asked)
        for supplier, files in by_supplier.items():
            unseen += unseen_versions(files, copied.get(supplier, []), self.context.warn)
        # The ledger may have a file that came after the listing, so only a second one shows that a file has gone.
        removals = suspected = self._removals(by_supplier, copied, ledger)
        if suspected:
            again = self._ready_files(lambda warning: None)
            confirmed = self._removals(self._by_supplier(again, copied, asked), copied, ledger)
            removals = [entry for entry in suspected if entry in confirmed]
        timed = sorted(((self.received_at(file), file) for file in unseen), key=lambda pair: pair[0])
        to_fetch = [file for when, file in timed if asked.has(self.feed, file.supplier, file.file, when)]
        return Plan(unseen, to_fetch, asked, removals, suppliers, is_listing_outdated=removals != suspected)

    def _by_supplier(self, listed: list[SourceFile], copied: Copies, asked: Selection) -> ListedFiles:
        found: ListedFiles = defaultdict(list)
        for file in listed:
            if asked.has_supplier(file.supplier):
                found[file.supplier].append(file)
        for supplier in copied if found and not self.context.owner else ():  # Its folder may have gone altogether.
            if asked.has_supplier(supplier) and not self.feed.of(supplier).has_own_source:
                found.setdefault(supplier, [])
        if owner := self.context.owner:
            found[owner] = with_ids_in_ledger(found[owner], copied.get(owner, []))
        return found

    def _removals(self, listed: ListedFiles, copied: Copies, ledger: Ledger) -> list[PresenceEntry]:
        """An empty listing is passed over, as that is also how a folder looks that is not mounted."""
        last_seen = ledger.last_seen()
        return [
            entry
            for supplier, files in listed.items()
            if any(listed.values())
            for entry in Presence(
                self.feed.of(supplier).contract, files, copied.get(supplier, []), last_seen, self._was_looked_for
            ).news()
        ]

    def _was_looked_for(self, source_key: str) -> bool:
        key = source_key.removeprefix(self.paths.base)
        in_source = source_key.startswith(self.paths.base) and self._is_data(key)
        return bool(in_source) and not (
            self.paths.folder_of(key) in self._waiting or self._unsettled.includes(self.paths.path(key))
        )

    def _wait_for_clock_tick(self, listed: StoredObject) -> None:
        """A file that is written again within one tick of its clock keeps its time. So read it only after that tick.

        The tick had begun when the file was listed, whatever the two clocks say.
        """
        if not listed.etag and -FURTHEST_AHEAD < times.now() - listed.modified < _FURTHEST_BEHIND:
            tick = _FINE_TICK if listed.modified.microsecond else _COARSE_TICK
            time.sleep(max(self._listed_at + tick - time.monotonic(), 0))

    def fetch(self, wanted: SourceFile, target: Path) -> Fetched:
        stored: StoredObject = wanted.handle
        self._wait_for_clock_tick(stored)
        try:
            sha256 = self.store.download(stored, target)
        except (Changed, Missing):
            raise NotCopied("it changed or vanished after it was listed, so it is left for the next run.") from None
        except Denied as error:
            if stored.latest:
                raise
            raise NotCopied(f"an overwritten version was left out. {error}") from None
        facts = wanted.facts(stored.etag, stored.version)
        if not stored.etag and target.stat().st_size != wanted.size:
            facts["listed_size"] = wanted.size
        return Fetched(target, sha256, wanted.modified, facts)
