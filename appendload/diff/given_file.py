"""Records the file of `--with-file` as a delivery, under the name that a run would most likely give it."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from appendload import hashes, times
from appendload.config import Config, Feed, Location
from appendload.config.location import is_url
from appendload.errors import UsageError
from appendload.ledger import DeliveryEntry, Ledger
from appendload.ledger.batches import SourcePath
from appendload.ledger.entries import SourceFacts
from appendload.ledger.suppliers import copies_by_supplier
from appendload.run.validate import local_copy, supplier_of_file, without_secrets
from appendload.sources import open_source, source_owners
from appendload.sources.base import Fetched, SourceContext
from appendload.sources.files import FileSource
from appendload.sources.paths import as_text
from appendload.sources.raw_copy import record_copy
from appendload.store.folder import disk_errors

NamedBy = Literal["source", "known file", "bare name"]


@dataclass(frozen=True)
class RecordedFile:
    delivery: str
    named_by: NamedBy


def record_file(config: Config, ledger: Ledger, given: str, supplier: str | None, scratch: Path) -> RecordedFile:
    """The delivery is modified now, so it is the newest version of its path."""
    feed, file = config.feed(ledger.feed_name), without_secrets(given)
    if feed.source.is_database:
        raise UsageError(f"Feed {ledger.feed_name} reads a database, so it takes no file.")
    in_source = None if config.is_from_lake else _place_in_sources(config, feed, file)
    if supplier or not in_source:
        supplier = supplier_of_file(config, ledger.feed_name, file, supplier)
    else:
        supplier = in_source.supplier
    if in_source and in_source.supplier != supplier:
        in_source = None
    path, named_by = _name(file, supplier, in_source, copies_by_supplier(ledger, feed).get(supplier, []))

    own, copy, now = feed.of(supplier), scratch / "given", times.now()
    with disk_errors(file):  # Storing a file links to it, which must not happen to the supplier's own.
        shutil.copyfile(local_copy(config, own, given, scratch), copy)
    delivery = hashes.of_value([path.source_key, times.iso(now)], 20)
    facts = SourceFacts(delivery=delivery, file=path.file, source_key=path.source_key, sequence=0)
    if supplier:
        facts["supplier"] = supplier
    record_copy(ledger, own.contract, Fetched(copy, hashes.of_file(copy), now, facts))
    ledger.commit()
    return RecordedFile(delivery, named_by)


def _name(
    file: str, supplier: str | None, in_source: SourcePath | None, known: list[DeliveryEntry]
) -> tuple[SourcePath, NamedBy]:
    if in_source:  # A file keeps its `_file` when `source` is widened.
        kept = next((entry["file"] for entry in known if entry["source_key"] == in_source.source_key), in_source.file)
        return in_source._replace(file=kept), "source"
    name = as_text(PurePosixPath(file).name)
    matches = {
        entry["file"]: entry["source_key"]
        for entry in sorted(known, key=lambda entry: entry["modified_at"])
        if PurePosixPath(entry["file"]).name == name
    }
    if len(matches) == 1:
        [(known_file, source_key)] = matches.items()
        return SourcePath(supplier, source_key, known_file), "known file"
    return SourcePath(supplier, name, name), "bare name"


def _place_in_sources(config: Config, feed: Feed, file: str) -> SourcePath | None:
    """Where a run would find the file, if it would. No source is listed, so a ready marker is not waited for."""
    is_local = not is_url(file)
    for owner in source_owners(feed):
        location = feed.of(owner).source.location
        assert isinstance(location, Location)
        try:
            location = location.expanded()
        except UsageError:  # Someone who only reads the lake need not have a source's variables.
            continue
        if not (
            file.startswith((f"{location.scheme}{location.bucket}/", f"rclone:{location.bucket}:"))
            if location.scheme
            else is_local
        ):
            continue
        source = open_source(feed, SourceContext(config.folder, owner=owner))
        source.close()
        if not isinstance(source, FileSource):
            continue
        for url, root in _spellings(file, source.store.url) if is_local else [(file, source.store.url)]:
            if url.startswith(root) and (found := source.path_of(url.removeprefix(root))):
                return found
    return None


def _spellings(file: str, folder: str) -> list[tuple[str, str]]:
    """A local file and a folder: as they are written, and with the links to their folders followed."""
    path = Path(os.path.normpath(Path(file).absolute()))
    return [(str(path), folder), (str(path.parent.resolve() / path.name), f"{Path(folder).resolve()}/")]
