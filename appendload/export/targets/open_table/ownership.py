"""Finds the owner of an Iceberg or Delta table. It is in the state that each commit leaves."""

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from appendload.export.targets.adoption import has_older_feed, rows_agree
from appendload.export.targets.open_table.location import LAKE, scratch_folder, version_in
from appendload.export.targets.open_table.state import State
from appendload.export.targets.open_table.table import Table, VersionTaken
from appendload.export.targets.owner import Owner, claim
from appendload.export.targets.request import Request
from appendload.ledger.entry_set import EntrySet
from appendload.query import Session
from appendload.rule import column_types
from appendload.store import Missing


class _Cursor(BaseModel):
    entries: EntrySet


def last_state(table: Table) -> State | None:
    """Of our last commit, for a table whose newest version is another writer's."""
    versions = {listed.key: version_in(listed.key) for listed in table.place.store.list("_appendload/")}
    ours = [(version, key) for key, version in versions.items() if version is not None and version <= table.version]
    return State.read(table.place, max(ours)[1]) if ours else None


def claim_table(request: Request, session: Session, table: Table, state: State | None) -> Owner:
    def is_adoptable() -> bool:
        if not table.exists or table.properties.get(LAKE) == request.lake.id:
            return True
        if table.rows and not has_older_feed(request):
            return False
        if state and state.cursor and request.feed:
            published_from = _Cursor.model_validate_json(state.cursor).entries
            return published_from.find_in(session.feed(request.wanted.view).ledger) is not None
        return not table.rows or _rows_agree(request, session, table, state.files if state else table.files)

    return claim(request, session, state.owner if state else None, is_adoptable)


def _rows_agree(request: Request, session: Session, table: Table, keys: set[str]) -> bool:
    with session.ready_for(request.query) as db:
        in_view = column_types(db, f"({request.query})")
    with scratch_folder() as folder:
        files = {key: folder / f"{number}.parquet" for number, key in enumerate(keys)}
        try:
            for key, file in files.items():
                table.place.store.download(key, file)
            in_table = {column for file in files.values() for column in pq.read_schema(file).names}
        except (Missing, pa.ArrowInvalid):
            if table.newest_version() != table.version:
                raise VersionTaken from None
            return False
        return rows_agree(request, list(files.values()), [column for column in in_view if column in in_table])
