"""Checks one file against a feed's contract, and writes nothing to the lake."""

import tempfile
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from appendload import times
from appendload.config import Config, DatabaseTable, Location
from appendload.errors import UsageError
from appendload.load import Lineage, Pipeline
from appendload.store import open_store
from appendload.store.folder import disk_errors

_SHOWN = 20


def _local(file: str, source: Location | DatabaseTable, scratch: Path) -> Path:
    if file.startswith("s3://"):
        bucket, _, key = file.removeprefix("s3://").partition("/")
        access = source if isinstance(source, Location) and source.is_s3 else Location(url="s3://none")
        open_store(access.model_copy(update={"url": f"s3://{bucket}"}), "", scratch).download(key, scratch / "raw")
        return scratch / "raw"
    if not Path(file).is_file():
        raise UsageError(f"There is no file {file}.")
    return Path(file)


def validate_file(config: Config, feed_name: str, file: str) -> dict[str, Any]:
    feed = config.feed(feed_name)
    with disk_errors(file), tempfile.TemporaryDirectory(prefix="appendload-") as folder:
        lineage = Lineage("", Path(file).name, feed.contract.time_of(file, file, times.now()) or times.now())
        result = Pipeline(feed.contract, config.folder).convert(
            _local(file, feed.source.location, Path(folder)), lineage, Path(folder)
        )
        rejects = []
        if result.rejects:
            columns = ["_row", "_line", "column_name", "value", "reason"]
            with pq.ParquetFile(result.rejects) as found:
                rejects = next(found.iter_batches(_SHOWN, columns=columns)).to_pylist()
    if feed.contract.timed_by_path and not feed.contract.path_time(file, file):
        result.notes.warn(f'under this name it would fail: the name lacks received_at = "{feed.contract.received_at}".')
    return {
        "file": file,
        "valid": result.error is None,
        "rows": result.rows,
        "rejected_rows": result.rejected_rows,
        "error": result.error,
        "rejects": rejects,
        "warnings": result.notes.warnings,
        "detected": result.notes.detected,
    }
