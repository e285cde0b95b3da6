"""Finds a supplier's files, and which of them the ledger lacks."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from appendload import hashes, times
from appendload.config import Location
from appendload.config.patterns import WILDCARD, glob_regex
from appendload.errors import StoreError
from appendload.ledger import Entry
from appendload.store import Listed, open_store
from appendload.text import shown, some

_NOT_DATA = re.compile(
    r"(^|/)(\.(?!\.?/)|~\$|(_temporary|_delta_log|__MACOSX)/)"
    r"|(^|/)(_[^./]*|_SUCCESS\..*|Thumbs\.db|desktop\.ini|)$"
    r"|(\.(part|partial|filepart|tmp|temp|crdownload|crc|_COPYING_)|~|_\$folder\$)$",
    re.IGNORECASE,
)
_SEQUENCE_STEP = 1000  # Leaves room for an older version that comes to light later.


@dataclass(frozen=True)
class Offer:
    """One version of one file, as the listing shows it."""

    delivery: str
    file: str
    source_key: str
    listed: Listed
    sequence: int


def _text(key: str) -> str:
    """A local name need not be valid UTF-8."""
    return os.fsencode(key).decode(errors="backslashreplace") if not key.isascii() else key


class Supplier:
    def __init__(self, source: Location, folder: Path, lake_root: Path | None = None) -> None:
        path = source.path
        wildcard = WILDCARD.search(path)
        if not wildcard and (not path or path.endswith("/") or (not source.is_s3 and (folder / path).is_dir())):
            base, self._glob = path and path.removesuffix("/") + "/", "**"
        else:
            cut = path.rfind("/", 0, wildcard.start() if wildcard else None) + 1
            base, self._glob = path[:cut], path[cut:]
        self.store = open_store(source, base, folder)
        self._base = base if source.is_s3 else base.removeprefix("./")
        self._source, self._lake_root = source, lake_root
        self.warnings: list[str] = []

    def offers(self, ready_marker: str | None = None) -> list[Offer]:
        """Every version of every data file that matches, oldest first within a path."""
        depth = None if "**" in self._glob else self._glob.count("/") + 1
        prefix = WILDCARD.split(self._glob)[0]
        if ready_marker:
            prefix = prefix[: prefix.rfind("/") + 1]
        everything = self.store.list(prefix, versions=True, depth=depth)
        matches = re.compile(glob_regex(self._glob)).fullmatch
        files = [item for item in everything if matches(item.key) and self._is_data(item.key, ready_marker)]
        if not files:
            self.warnings.append(f"source {shown(self._source.url, 200)} matches no file. {self._what_is_there()}")
        if ready_marker:
            files = self._ready(files, everything, ready_marker)

        offers, same_time, same_id = [], Counter[object](), Counter[str]()
        for item in files:
            file = _text(item.key)
            identity = [self._base + file, times.iso(item.modified), item.size, item.etag]
            first = hashes.of_value(identity, 20)
            # A, B, A within one second: only the version id tells the two A apart.
            delivery = hashes.of_value([*identity, item.version], 20) if same_id[first] else first
            offers.append(Offer(delivery, file, self._base + file, item, same_time[file, item.modified]))
            same_id[first] += 1
            same_time[file, item.modified] += 1
        return offers

    def _is_data(self, key: str, ready_marker: str | None) -> bool:
        if self._lake_root and f"{self.store.url}{key}".startswith(f"{self._lake_root}/"):
            return False
        return not _NOT_DATA.search(key) and key.rpartition("/")[2] != ready_marker

    def _ready(self, files: list[Listed], everything: list[Listed], marker: str) -> list[Listed]:
        """A marker releases its own folder and those below it."""
        marked = {Path(item.key).parent for item in everything if item.latest and Path(item.key).name == marker}
        waiting = {item.key for item in files if marked.isdisjoint(Path(item.key).parents)}
        if folders := sorted({f"{self._base}{_text(key[: key.rfind('/') + 1])}" or "./" for key in waiting}):
            self.warnings.append(f"waiting for {marker} in {some(folders)}.")
        return [item for item in files if item.key not in waiting]

    def _what_is_there(self) -> str:
        try:
            if there := self.store.peek():
                return f"{self.store.url} has: {some(map(_text, there), 8)}."
            above = open_store(self._source, str(self.store.root.parent) if self.store.root else "", Path())
            beside = some(map(_text, above.peek()), 8) or "nothing"
            return f"{self.store.url} is empty or missing; {above.url} has: {beside}."
        except StoreError:
            return f"{self.store.url} could not be listed to show what is there."

    def reconciled(self, offers: list[Offer], copied: list[Entry]) -> list[Offer]:
        """The offers that the ledger lacks, placed after the versions of their paths that it already has."""
        listed = {offer.delivery for offer in offers}
        known = {entry["delivery"]: entry["sequence"] for entry in copied}
        # A file keeps its `_file` when `source` is widened, or its corrections would not replace it.
        file_of = {entry["source_key"]: entry["file"] for entry in copied}
        versions: dict[str, list[Entry]] = defaultdict(list)
        for entry in copied:
            versions[entry["file"]].append(entry)

        new = []
        ceilings: dict[tuple[str, str], int] = {}
        for offer in reversed(offers):
            file, modified = file_of.get(offer.source_key, offer.file), times.iso(offer.listed.modified)
            if offer.delivery in known:
                ceilings[file, modified] = known[offer.delivery]
                continue
            gone = [entry for entry in versions[file] if entry["delivery"] not in listed]
            if any(entry["modified_at"] > modified for entry in gone):
                self.warnings.append(
                    f"the modified time of {shown(file, 200)} went backwards, so this version ranks before one "
                    "that the lake already has. If it should win, retract that one."
                )
            if gone and offer.source_key not in file_of:
                self.warnings.append(
                    f"{shown(offer.source_key, 200)} counts as a new version of {shown(gone[0]['source_key'], 200)}, "
                    "since both have the same path below their source."
                )
            floor = max((entry["sequence"] for entry in gone if entry["modified_at"] == modified), default=0)
            sequence = floor + (offer.sequence + 1) * _SEQUENCE_STEP
            ceilings[file, modified] = min(sequence, ceilings.get((file, modified), sequence + 1) - 1)
            new.append(replace(offer, file=file, sequence=ceilings[file, modified]))
        return new[::-1]
