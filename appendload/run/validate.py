"""Checks one file against a feed's contract, and writes nothing to the lake."""

import os
import tempfile
import warnings
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq

from appendload import times
from appendload.config import DEFAULT_SUPPLIER, Config, Feed, Location, web_url
from appendload.config.location import is_url
from appendload.config.suppliers import names_suppliers
from appendload.errors import UsageError
from appendload.ledger.statuses import deliveries_if_loaded
from appendload.ledger.suppliers import suppliers_of
from appendload.load import Lineage, Pipeline
from appendload.redact.copy_conversion import convert_raw_copy
from appendload.results import RejectedRow, Validation
from appendload.scratch import process_folder
from appendload.sources import open_source
from appendload.sources.base import SourceContext
from appendload.store.folder import disk_errors
from appendload.text import printable

_SHOWN = 20


def without_secrets(file: str) -> str:
    """A local path or a URL, as it may be shown and stored. A web URL's query may be a signature."""
    return web_url.without_query(file) if file.startswith(("http://", "https://")) else file


def _with_access_of(own: object, url: str) -> Location:
    """A login or a header goes only to the host that it is for."""
    plain = Location.model_construct(url=url.replace("${", "$${"))
    if not isinstance(own, Location) or own.expanded().scheme != plain.scheme:
        return plain
    if plain.scheme in ("s3://", "az://", "gs://") or own.expanded().bucket == plain.bucket:
        settings = own.model_dump(exclude_unset=True, exclude={"first_date"}) | {"url": plain.url}
        return Location.model_construct(None, **settings)
    return plain


def local_copy(config: Config, feed: Feed, file: str, scratch: Path) -> Path:
    """A local file as it is. A URL is fetched, with the feed's access settings if its source is at the same place."""
    if not is_url(file):
        if not Path(file).is_file():
            raise UsageError(f"There is no file {file}.")
        return Path(file)
    location = _with_access_of(feed.source.location, file)
    there = feed.model_copy(update={"source": feed.source.model_copy(update={"location": location})})
    with closing(open_source(there, SourceContext(config.folder, warn=warnings.warn))) as source:
        source.download_url(scratch / "raw")
    return scratch / "raw"


def supplier_of_file(config: Config, feed_name: str, file: str, named: str | None) -> str | None:
    """The one that is named, or else the one in whose folder the file lies."""
    feed = config.feed(feed_name)
    if not feed.has_suppliers:
        if named:
            raise UsageError(f"Feed {feed_name} has no suppliers.")
        return None
    if named:
        return feed.name_today(named)
    location = Location.model_construct(url=file)
    parts = file.split("/")[3:]  # A web source's keys are the ends of its paths.
    keys = ["/".join(parts[at:]) for at in range(len(parts))] if location.is_web else [location.path]
    if not is_url(file):
        keys = [os.path.relpath(file, config.folder), str(Path(file).absolute())]
    found = {*suppliers_of(feed, [(None, key) for key in keys])} - {feed.name_today(DEFAULT_SUPPLIER)}
    if not found and (not feed.source.location or names_suppliers(feed.source.location)):
        raise UsageError(
            f"The path of {printable(file)} does not show whose file it is. Name its supplier with --supplier."
        )
    return found.pop() if found else feed.name_today(DEFAULT_SUPPLIER)


def validate_file(config: Config, feed_name: str, given: str, supplier: str | None) -> Validation:
    file = without_secrets(given)
    supplier = supplier_of_file(config, feed_name, file, supplier)
    feed = config.feed(feed_name).of(supplier)
    contract, name = feed.contract, Path(file).name
    received_at = contract.time_of(file, file, times.now()) or times.now()
    rejects: list[RejectedRow] = []
    with disk_errors(file), tempfile.TemporaryDirectory(dir=process_folder()) as folder:
        raw = local_copy(config, feed, given, Path(folder))
        lineage = Lineage("", name, received_at, supplier)
        result = convert_raw_copy(Pipeline(contract, config.folder), raw, lineage, Path(folder))
        if result.rejects:
            with pq.ParquetFile(result.rejects) as found:
                rejects = next(found.iter_batches(_SHOWN, columns=list(RejectedRow.__annotations__))).to_pylist()
    error = result.error or deliveries_if_loaded(feed, [], name, received_at, result.rows)[0].error
    if contract.timed_by_path and not contract.path_time(file, file):
        result.notes.warn(f'under this name it would fail: the name lacks received_at = "{contract.received_at}".')
    return Validation(
        file=file,
        valid=error is None,
        rows=result.rows,
        rejected_rows=result.rejected_rows,
        error=error and printable(error),
        refusal=result.refusal,
        rejects=rejects,
        warnings=result.notes.warnings,
        detected=result.notes.detected,
    )
