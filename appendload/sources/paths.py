"""Which keys of a folder are a source's files, and whose each of them is."""

import os
import re
from collections.abc import Callable

from appendload.config import DEFAULT_SUPPLIER, Feed, Location
from appendload.config.patterns import SUPPLIER, WILDCARD, escaped, supplier_regex, with_files
from appendload.ledger.batches import SourcePath

_NOT_DATA = re.compile(
    r"(^|/)(\.(?!\.?/)|~\$|(_temporary|_delta_log|__MACOSX)/)"
    r"|(^|/)(_[^./]*|_SUCCESS\..*|Thumbs\.db|desktop\.ini|)$"
    r"|(\.(part|partial|filepart|tmp|temp|crdownload|crc|_COPYING_)|~|_\$folder\$)$",
    re.IGNORECASE,
)


def as_text(key: str) -> str:
    """A local name need not be valid UTF-8."""
    return key if key.isascii() else os.fsencode(key).decode(errors="backslashreplace")


def _split(path: str, is_folder: Callable[[str], bool]) -> tuple[str, str]:
    """The last folder that has no wildcard, and the glob below it."""
    wildcard = WILDCARD.search(path)
    if not wildcard and (not path or path.endswith("/") or is_folder(path)):
        return path and path.removesuffix("/") + "/", "**"
    cut = path.rfind("/", 0, wildcard.start() if wildcard else None) + 1
    return path[:cut], path[cut:]


class SourcePaths:
    """Keys start below `folder`. `owner` is the supplier whose own source it is."""

    def __init__(self, feed: Feed, owner: str | None, location: Location, is_folder: Callable[[str], bool]) -> None:
        self._feed, self._owner = feed, owner
        self.folder, self.glob = _split(with_files(location.path), is_folder)
        if owner:
            self.glob = escaped(owner).join(SUPPLIER.split(self.glob))
        self.base = self.folder if location.scheme else self.folder.removeprefix("./")
        """What stands before the key in a `source_key`."""
        self._match = re.compile(supplier_regex(self.glob)).fullmatch
        self.markers = {marker for own in feed.with_suppliers if (marker := own.source.ready_marker)}
        self.has_excludes = any(own.source.exclude for own in feed.with_suppliers)

    def is_data(self, key: str) -> bool:
        """Whether it fits the glob, and is not excluded, hidden, half written or a marker."""
        if not self._match(key) or _NOT_DATA.search(key) or key.rpartition("/")[2] in self.markers:
            return False
        return not (self.has_excludes and self.settings_for(key).source.excludes(as_text(key)))

    def is_ours(self, key: str) -> bool:
        """A supplier that has a source of its own is not read from the feed's."""
        return bool(self._owner) or not self.settings_for(key).has_own_source

    def supplier_of(self, key: str) -> str | None:
        if self._owner or not self._feed.has_suppliers:
            return self._owner
        found = self._match(key)
        return self._feed.name_today(as_text(found[1]) if found and found.groups() else DEFAULT_SUPPLIER)

    def settings_for(self, key: str) -> Feed:
        return self._feed.of(self.supplier_of(key))

    def path(self, key: str) -> SourcePath:
        return SourcePath(self.supplier_of(key), self.base + as_text(key), as_text(key))

    def folder_of(self, key: str) -> str:
        return self.base + as_text(key[: key.rfind("/") + 1])
