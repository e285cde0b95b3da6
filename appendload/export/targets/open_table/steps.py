"""Makes an Iceberg or Delta table equal to its view."""

import logging
import re
from contextlib import suppress
from typing import Any

from appendload import times
from appendload.errors import DataError, OutOfMemory, StoreError, UsageError
from appendload.export.changes import FeedChanges
from appendload.export.targets.open_table.clearing import clear, clear_scratch
from appendload.export.targets.open_table.data_files import DataFile, write_files
from appendload.export.targets.open_table.erasures import clear_erased, erasures_mark
from appendload.export.targets.open_table.location import (
    TARGET,
    TableLocation,
    new_stem,
    open_location,
    scratch_folder,
    version_in,
)
from appendload.export.targets.open_table.ownership import claim_table, last_state
from appendload.export.targets.open_table.plan import changed_partitions
from appendload.export.targets.open_table.state import PartitionState, State, stamp
from appendload.export.targets.open_table.table import Commit, Table, VersionTaken
from appendload.export.targets.open_table.table_layout import TableLayout
from appendload.export.targets.request import Request
from appendload.memory import budget, threads_within
from appendload.query import Session
from appendload.query.checkpoints.writing import row_bytes
from appendload.query.sorting import in_order, sorted_in_parts
from appendload.store import Missing, StoredObject

log = logging.getLogger(__name__)
_FOLDER_MARK = re.compile(r"(^|/|_\$folder\$)$")  # What a console or Hadoop leaves for a folder.
TRIES = 20
MOST_COMMITS = 3
FEED_MEMORY = "2GB"
_SHORT_ROW = 1000  # Bytes.


def publish(request: Request, kind: type[Table]) -> dict[str, Any]:
    """The table is read before the lake, and only its next version can be committed. So later commits have later rows.

    A racer that found nothing to change commits nothing, and may have seen later rows than ours. That is why a commit
    is followed by another round if the ledger has grown meanwhile.
    """
    place, commits, partitions = open_location(request), 0, set[str]()
    for _ in range(TRIES):
        table = _read(kind, place)
        try:
            written = _bring_up_to_date(request, table)
        except VersionTaken:
            continue
        if written is not None:
            commits, partitions = commits + 1, partitions | written
            if table.newest_version() > table.version + 1:  # Our version may have been free only as it was cleared.
                continue
            if commits < MOST_COMMITS and _has_ledger_grown(request):
                continue
            table = _read(kind, place)
        clear_erased(table)
        clear(table, times.duration(request.wanted.keep_snapshots))
        result = {"table": place.url, "rows": table.rows, "partitions": len(partitions)}
        return result | {"version": table.version, "committed": commits > 0}
    raise StoreError(f"Other publishers committed to {place.url} first, {TRIES} times. Run again.")


def _has_ledger_grown(request: Request) -> bool:
    feeds = [request.wanted.view] if request.feed else request.config.feeds
    return any(request.ledgers.known(feed).log.has_changed() for feed in feeds)


def _read(kind: type[Table], place: TableLocation) -> Table:
    """Refuses a table, or other files, that this target did not write."""
    for _ in range(TRIES):
        try:
            table, strangers = kind(place), list[str]()
            if not table.exists and (strangers := _other_files(place)):
                table = kind(place)  # They may be a racer's first commit.
        except Missing as error:
            fault = error
            continue
        if not table.exists and strangers:
            raise UsageError(
                f"{place.url} has other files, such as {strangers[0]}, and no {kind.format_name} table of ours. "
                "Publish to an empty folder."
            )
        if table.exists and TARGET not in table.properties:
            raise UsageError(f"The table at {place.url} was not made by appendload. Publish to an empty folder.")
        return table
    raise DataError(f"The table is damaged: {fault} Delete {place.url} and publish again.")


def _other_files(place: TableLocation) -> list[str]:
    return [key for key in _listing(place, "") if version_in(key) is None and not _FOLDER_MARK.search(key)]


def _bring_up_to_date(request: Request, table: Table) -> set[str] | None:
    """Returns the partitions that were written or dropped, or None if there was nothing to commit."""
    place, stem = table.place, new_stem(table.version + 1)
    state, added = State.read(place, table.state_key), list[DataFile]()
    last = state or last_state(table)
    if state and state.files != table.files:
        state = None
    damaged = state.damaged(_listing(place, "data/")) if state else set()
    is_damaged = table.exists and bool(damaged or not state)
    if is_damaged and table.newest_version() != table.version:
        raise VersionTaken

    with request.open_session() as session:
        erasures = erasures_mark(request, session)
        is_erased = erasures != (state.erasures if state else "")
        clean_stem = stem if is_erased else state.clean_stem if state else ""
        changes = FeedChanges(session, request.wanted.view) if request.feed else None
        session.bind_for(request.query)
        request.refuse_if_never_loaded(session)
        owner = claim_table(request, session, table, last)
        if is_damaged:
            log.warning("%s was changed by another writer, or has lost files. Writing it again.", place.url)
        if is_erased:
            clear_scratch(place.store, older_than=None)
        layout = TableLayout(request, session, table.format_name)
        only, before = None, state.partitions if state else {}
        if state and state.layout == layout.signature and not is_erased:
            only = damaged | changed_partitions(session, layout, request.query, state, changes)
            if not only and state.owner and state.owner.identity == owner.identity and not request.take_over:
                return None
            if not table.can_keep_files(layout, only):
                only = None
        try:
            if only != set():  # Otherwise the commit only records the owner.
                _spare_memory(request, session)
                added = _write(session, layout.rows_to_write(request.query, only), layout, table, stem)
            request.refuse_if_outdated()
        except Exception:
            _discard(place, stem)
            raise
        cursor = changes.cursor if changes else None

    kept = {} if only is None else {partition: state for partition, state in before.items() if partition not in only}
    partitions = kept | _partitions_of(added, _listing(place, f"data/{stem}"))
    request.refuse_to_empty(table.rows, sum(partition.rows for partition in partitions.values()))
    follows_on = only is not None and bool(times.duration(request.wanted.keep_snapshots))
    state = State(
        layout=layout.signature,
        cursor=cursor,
        partitions=partitions,
        erasures=erasures,
        clean_stem=clean_stem,
        owner=owner,
    )
    _commit(table, Commit(stem, layout, state, added, follows_on))
    return {*before, *partitions} if only is None else only


def _write(session: Session, rows: str, layout: TableLayout, table: Table, stem: str) -> list[DataFile]:
    schema, store = table.file_schema(layout), table.place.store
    with suppress(OutOfMemory):
        return list(write_files(session, in_order(rows, layout.order), layout, schema, store, stem))
    _discard(table.place, stem)
    with scratch_folder() as scratch, session.errors():
        session.db.execute("set threads = 1")
        in_parts = sorted_in_parts(session.db, rows, layout.order, scratch)
        return list(write_files(session, in_parts, layout, schema, store, stem))


def _spare_memory(request: Request, session: Session) -> None:
    """DuckDB takes what it is allowed. Sorting a feed's rows needs little, unless they are long."""
    if request.feed and not request.config.memory_limit and budget(None) > budget(FEED_MEMORY):
        with session.errors():
            longest = max(map(row_bytes, session.feed(request.wanted.view).groups))
        if longest <= _SHORT_ROW:
            session.db.execute(
                f"set memory_limit = '{budget(FEED_MEMORY)}B'; set threads = {threads_within(FEED_MEMORY)}"
            )


def _listing(place: TableLocation, prefix: str) -> dict[str, StoredObject]:
    return {listed.key: listed for listed in place.store.list(prefix)}


def _partitions_of(files: list[DataFile], listing: dict[str, StoredObject]) -> dict[str, PartitionState]:
    partitions: dict[str, PartitionState] = {}
    for file in files:
        if file.key not in listing:  # A racer has passed our version, and cleared its files.
            raise VersionTaken
        partition = partitions.setdefault(file.partition, PartitionState())
        partition.rows, partition.digest = partition.rows + file.rows, (partition.digest + file.digest) % 2**64
        partition.files[file.key] = stamp(listing[file.key])
    return partitions


def _commit(table: Table, commit: Commit) -> None:
    place, content = table.place, commit.state.model_dump_json().encode()
    place.store.create(commit.state_key, content)
    if place.store.create(commit.state_key, content) and table.newest_version() == table.version:
        _discard(place, commit.stem)
        raise StoreError(
            f"{place.url} ignores conditional writes (If-None-Match), so racing publishers could overwrite each "
            "other. Nothing was committed. Use a store, or a version of it, that has them."
        )
    try:
        if table.commit(commit):
            return
    except Missing:  # The version has been cleared already. It may have been ours, so the files must stay.
        raise VersionTaken from None
    _discard(place, commit.stem)
    raise VersionTaken


def _discard(place: TableLocation, stem: str) -> None:
    """Delete the files of a try that was not committed. What is left is cleared later."""
    with suppress(StoreError):
        for folder in ("data", "metadata", "_appendload"):
            for key in _listing(place, f"{folder}/{stem}"):
                place.store.delete(key)
