"""Deletes old versions, and the files that only they or a failed publish used."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from appendload import times
from appendload.errors import AppendloadError
from appendload.export.targets.open_table.location import version_in
from appendload.export.targets.open_table.table import Oldest, Table
from appendload.store import Store, StoredObject
from appendload.store.folder import SCRATCH
from appendload.store.local_cache import ABANDONED_SECONDS


def clear(table: Table, age: timedelta, after_erasure: bool = False) -> None:
    """Keep the versions that were current at some time in the last `age`. With zero, keep only the newest.

    Readers are pointed at the newest version before anything is deleted. After an erasure, no reader is waited for.
    """
    cutoff = datetime.max.replace(tzinfo=UTC)  # Not the time now, as the store's clock may be ahead of ours.
    if age:
        cutoff = datetime.min.replace(tzinfo=UTC)
        with suppress(OverflowError):
            cutoff = times.now() - age
    oldest = table.expire(cutoff, at_once=not age)
    table.announce()
    store, catalog_is_behind = table.place.store, False
    try:
        table.register()
    except AppendloadError:
        if not after_erasure:
            raise
        catalog_is_behind = True  # Its entry needs its metadata file, which quotes no row.
    doomed = [] if catalog_is_behind or not table.state_key else table.superseded()
    if oldest:
        doomed += [] if catalog_is_behind else oldest.earlier_metadata
        doomed += [listed.key for listed in store.list() if _is_unused(listed, oldest, after_erasure)]
    for key in dict.fromkeys(doomed):
        store.delete(key)
    clear_scratch(store, older_than=timedelta(seconds=ABANDONED_SECONDS))


def clear_scratch(store: Store, older_than: timedelta | None) -> None:
    """Delete the half-copied files that killed publishers left in a folder. With None, delete them at any age."""
    for listed in store.list(f"{SCRATCH}/") if store.root else ():
        if older_than is None or times.now() - listed.modified > older_than:
            store.delete(listed.key)


def _is_unused(listed: StoredObject, oldest: Oldest, after_erasure: bool) -> bool:
    """A later version uses an earlier file only if the oldest one does.

    No clock is needed to spare a racer's files: while it can still commit, they are named for a later version.
    """
    if listed.key in oldest.needs:
        return False
    if (version := version_in(listed.key)) is not None:
        return version <= oldest.version
    # Another program may have compacted the table, and so have copied erased rows into files of its own.
    is_data = listed.key.endswith((".parquet", ".avro")) and not listed.key.startswith("_delta_log/")
    return after_erasure and is_data and listed.modified < oldest.committed_at
