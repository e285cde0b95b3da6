"""Whether another feed still needs a file that its server gave only once."""

from appendload import times
from appendload.config import Feed, Location
from appendload.errors import UsageError
from appendload.ledger import Ledger
from appendload.sources import source_owners
from appendload.sources.base import Source, SourceFile
from appendload.sources.paths import SourcePaths
from appendload.store import Lake


def is_needed_by_another_feed(source: Source, file: SourceFile, lake: Lake) -> bool:
    return any(
        not _has_copy(Ledger(lake, name), file)
        for name, feed in source.context.other_feeds.items()
        if any(_may_read(feed, owner, source, file) for owner in source_owners(feed))
    )


def _may_read(feed: Feed, owner: str | None, source: Source, file: SourceFile) -> bool:
    if not isinstance(location := feed.of(owner).source.location, Location):
        return False
    try:
        location = location.expanded(source.context.environment)
    except UsageError:  # Its variables are not set here, so it cannot be ruled out.
        return location.scheme == source.location.scheme or location.url.startswith("${")
    if (location.scheme, location.bucket) != (source.location.scheme, source.location.bucket):
        return False
    paths = SourcePaths(feed, owner, location, is_folder=lambda path: False)
    key = file.source_key.removeprefix(paths.base)
    return file.source_key.startswith(paths.base) and paths.is_data(key) and paths.is_ours(key)


def _has_copy(ledger: Ledger, file: SourceFile) -> bool:
    """Not by its id, which may differ from feed to feed."""
    version = file.source_key, times.iso(file.modified)
    return any((copy["source_key"], copy["modified_at"]) == version for copy in ledger.of_kind("delivery"))
