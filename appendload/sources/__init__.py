"""Where files and rows are fetched from. `base.py` has the interface, and `SOURCES` lists the kinds."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from appendload.config import DatabaseTable, Feed, Location
from appendload.errors import UsageError

if TYPE_CHECKING:
    from appendload.sources.base import Source, SourceContext

# Each scheme's module and class. A module is imported only when a feed uses it.
SOURCES = {
    "": "folder.FolderSource",
    "s3://": "s3.S3Source",
    "database": "database.source.DatabaseSource",
}


def scheme_of(location: Location | DatabaseTable) -> str:
    """Its key in `SOURCES`. Raises `UsageError` if it has none."""
    scheme = "database" if isinstance(location, DatabaseTable) else location.scheme
    if scheme not in SOURCES:
        known = ", ".join(one for one in SOURCES if one.endswith("://"))
        raise UsageError(f"A source must be a local path, a database, or a URL that starts with {known}, not {scheme}.")
    return scheme


def open_source(feed: Feed, context: SourceContext) -> Source:
    module, _, class_name = SOURCES[scheme_of(feed.source.location)].rpartition(".")
    source: Source = getattr(import_module(f"{__name__}.{module}"), class_name)(feed, context)
    return source
