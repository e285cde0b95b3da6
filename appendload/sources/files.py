"""What all sources of files share: the glob, the files to pass over, delivery ids, and the safe copy."""

import os
import re
from abc import abstractmethod
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Protocol

from appendload import hashes, times
from appendload.config import Feed, Location
from appendload.config.patterns import WILDCARD, glob_regex
from appendload.errors import StoreError
from appendload.ledger import Ledger, Selection
from appendload.ledger.entries import SourceFacts, subjects
from appendload.sources.base import Fetched, NotCopied, Plan, Source, SourceContext, SourceFile
from appendload.sources.versions import unseen_versions
from appendload.store import Changed, Denied, Missing, StoredObject
from appendload.store.base import Listing
from appendload.text import shown, some

_NOT_DATA = re.compile(
    r"(^|/)(\.(?!\.?/)|~\$|(_temporary|_delta_log|__MACOSX)/)"
    r"|(^|/)(_[^./]*|_SUCCESS\..*|Thumbs\.db|desktop\.ini|)$"
    r"|(\.(part|partial|filepart|tmp|temp|crdownload|crc|_COPYING_)|~|_\$folder\$)$",
    re.IGNORECASE,
)


class FileStore(Protocol):
    """The part of a `Store` that reads. `store/base.py` describes each method."""

    url: str

    def peek(self) -> list[str]: ...

    def download(self, what: str | StoredObject, target: Path) -> str: ...

    def list(self, prefix: str = "", *, versions: bool = False, depth: int | None = None) -> Listing: ...


def _as_text(key: str) -> str:
    """A local name need not be valid UTF-8."""
    return key if key.isascii() else os.fsencode(key).decode(errors="backslashreplace")


class FileSource(Source):
    """A subclass only has to open a folder."""

    def __init__(self, feed: Feed, context: SourceContext) -> None:
        super().__init__(feed, context)
        assert isinstance(feed.source.location, Location)
        self.location = feed.source.location
        base, self._glob = self._split(self.location.path)
        self.store = self.open_folder(base)
        self._base = base if self.location.scheme else base.removeprefix("./")

    @abstractmethod
    def open_folder(self, folder: str) -> FileStore:
        """A store whose keys start below this folder of the location. It is "" or ends with `/`."""

    def is_folder(self, path: str) -> bool:
        """Whether a path with no wildcard and no final `/` names a folder rather than a file."""
        return False

    def folder_to_compare(self) -> str:
        """If the source's own folder is empty, the warning shows what this one has."""
        return ""

    def _split(self, path: str) -> tuple[str, str]:
        """The last folder that has no wildcard, and the glob below it."""
        wildcard = WILDCARD.search(path)
        if not wildcard and (not path or path.endswith("/") or self.is_folder(path)):
            return path and path.removesuffix("/") + "/", "**"
        cut = path.rfind("/", 0, wildcard.start() if wildcard else None) + 1
        return path[:cut], path[cut:]

    def list_files(self) -> list[SourceFile]:
        marker = self.feed.source.ready_marker
        depth = None if "**" in self._glob else self._glob.count("/") + 1
        prefix = WILDCARD.split(self._glob)[0]
        if marker:
            prefix = prefix[: prefix.rfind("/") + 1]
        everything = self.store.list(prefix, versions=True, depth=depth)
        matches = re.compile(glob_regex(self._glob)).fullmatch
        files = [item for item in everything if matches(item.key) and self._is_data(item.key)]
        if not files:
            self.context.warn(f"source {shown(self.location.url, 200)} matches no file. {self._what_is_there()}")
        return self._identified(self._ready(files, everything, marker) if marker else files)

    def _identified(self, files: list[StoredObject]) -> list[SourceFile]:
        found, same_time, same_id = [], Counter[object](), Counter[str]()
        for item in files:
            file = _as_text(item.key)
            identity = [self._base + file, times.iso(item.modified), item.size, item.etag]
            first = hashes.of_value(identity, 20)
            # A, B, A within one second: only the version id tells the two A apart.
            delivery = hashes.of_value([*identity, item.version], 20) if same_id[first] else first
            sequence = same_time[file, item.modified]
            found.append(SourceFile(delivery, file, self._base + file, item.modified, item.size, sequence, item))
            same_id[first] += 1
            same_time[file, item.modified] += 1
        return found

    def _is_data(self, key: str) -> bool:
        if self.context.lake_root and f"{self.store.url}{key}".startswith(f"{self.context.lake_root}/"):
            return False
        return not _NOT_DATA.search(key) and key.rpartition("/")[2] != self.feed.source.ready_marker

    def _ready(self, files: list[StoredObject], everything: list[StoredObject], marker: str) -> list[StoredObject]:
        """A marker releases its own folder and those below it."""
        marked = {Path(item.key).parent for item in everything if item.latest and Path(item.key).name == marker}
        waiting = {item.key for item in files if marked.isdisjoint(Path(item.key).parents)}
        if folders := sorted({f"{self._base}{_as_text(key[: key.rfind('/') + 1])}" or "./" for key in waiting}):
            self.context.warn(f"waiting for {marker} in {some(folders)}.")
        return [item for item in files if item.key not in waiting]

    def _what_is_there(self) -> str:
        try:
            if there := self.store.peek():
                return f"{self.store.url} has: {some(map(_as_text, there), 8)}."
            above = self.open_folder(self.folder_to_compare())
            beside = some(map(_as_text, above.peek()), 8) or "nothing"
            return f"{self.store.url} is empty or missing; {above.url} has: {beside}."
        except StoreError:
            return f"{self.store.url} could not be listed to show what is there."

    def plan(self, listed: list[SourceFile], ledger: Ledger, asked: Selection, full: bool) -> Plan:
        known = subjects(ledger.names, "delivery")
        if all(one.delivery in known for one in listed):
            return Plan([], [], asked)
        unseen = unseen_versions(listed, ledger.of_kind("delivery"), self.context.warn)
        timed = sorted(((self._received_at(one), one) for one in unseen), key=lambda pair: pair[0])
        return Plan(unseen, [one for when, one in timed if asked.has(self.feed, one.file, when)], asked)

    def _received_at(self, one: SourceFile) -> datetime:
        return self.feed.contract.time_of(one.source_key, one.file, one.modified) or one.modified

    def fetch(self, wanted: SourceFile, target: Path) -> Fetched:
        item: StoredObject = wanted.handle
        try:
            sha256 = self.store.download(item, target)
        except (Changed, Missing):
            raise NotCopied("it changed or vanished after it was listed, so it is left for the next run.") from None
        except Denied as error:
            if item.latest:
                raise
            raise NotCopied(f"an overwritten version was left out. {error}") from None
        facts = SourceFacts(
            delivery=wanted.delivery,
            file=wanted.file,
            source_key=wanted.source_key,
            sequence=wanted.sequence,
            etag=item.etag,
            version=item.version,
        )
        return Fetched(target, sha256, wanted.modified, facts)
