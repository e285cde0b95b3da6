"""Where files and rows are fetched from. `base.py` has the interface, and `SOURCES` lists the kinds."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from appendload.config import DatabaseTable, Feed, Location
from appendload.config.file import refuse_if_from_lake
from appendload.errors import UsageError

if TYPE_CHECKING:
    from appendload.sources.base import Source, SourceContext

# Each scheme's module and class. A module is imported only when a feed uses it.
SOURCES = {
    "": "folder.FolderSource",
    "s3://": "s3.S3Source",
    "sftp://": "server.sftp.SftpSource",
    "ftps://": "server.ftp.FtpSource",
    "ftp://": "server.ftp.FtpSource",
    "https://": "web.source.WebSource",
    "http://": "web.source.WebSource",
    "az://": "azure.AzureSource",
    "gs://": "gcs.GcsSource",
    "imaps://": "mail.source.MailSource",
    "rclone:": "rclone.RcloneSource",
    "database": "database.source.DatabaseSource",
}


def scheme_of(location: Location | DatabaseTable) -> str:
    """Its key in `SOURCES`. Raises `UsageError` if it has none."""
    scheme = "database" if isinstance(location, DatabaseTable) else location.scheme
    if scheme not in SOURCES:
        known = ", ".join(source for source in SOURCES if ":" in source)
        raise UsageError(f"A source must be a local path, a database, or a URL that starts with {known}, not {scheme}.")
    return scheme


def source_owners(feed: Feed) -> list[str | None]:
    """One for each of a feed's sources: None for its own, and the name of each supplier that has one."""
    own = [name for name, supplier in feed.suppliers.items() if supplier.has_own_source]
    return [None, *own] if feed.source.location else [*own]


def owner_of(feed: Feed, supplier: str | None) -> str | None:
    """Whose source has this supplier's files."""
    return supplier if feed.of(supplier).has_own_source else None


def open_source(feed: Feed, context: SourceContext) -> Source:
    """The caller closes it."""
    refuse_if_from_lake(context.folder, "reach a source")
    location = feed.of(context.owner).source.location
    assert location
    scheme = scheme_of(location.expanded(context.environment) if isinstance(location, Location) else location)
    module, _, class_name = SOURCES[scheme].rpartition(".")
    source: Source = getattr(import_module(f"{__name__}.{module}"), class_name)(feed, context)
    return source
