"""After an erasure the table is written again whole, and nothing from before it is kept for `keep_snapshots`."""

from datetime import timedelta

from appendload import hashes
from appendload.errors import StoreError
from appendload.export.targets.open_table.clearing import clear
from appendload.export.targets.open_table.location import version_in
from appendload.export.targets.open_table.state import State
from appendload.export.targets.open_table.table import Table
from appendload.export.targets.request import Request
from appendload.ledger.entries import WHOLE_FEED
from appendload.query import Session
from appendload.store import Denied, StoredObject


def erasures_mark(request: Request, session: Session) -> str:
    """Changes with each erasure, and each sweep, of a feed that the view may read. Empty if there is none."""
    feeds = [request.wanted.view] if request.feed else sorted(request.config.feeds)
    keys = [
        ledger.folder + name
        for ledger in map(session.ledger, feeds)
        for name in sorted(
            name for name in ledger.names if name.startswith((f"{WHOLE_FEED}.erase.", f"{WHOLE_FEED}.swept."))
        )
    ]
    return hashes.of_value(keys) if keys else ""


def clear_erased(table: Table) -> None:
    """It goes by what the store still has, so the next publish finishes what a killed one began."""
    state, store = State.read(table.place, table.state_key), table.place.store
    if not state or (clean := version_in(f"data/{state.clean_stem}")) is None:
        return

    own = [] if store.root else store.list(table.state_key or "", versions=True)
    if own and not own[0].version and store.is_versioned(own[0].key):
        raise Denied(
            f"{table.place.url} is published, but its bucket keeps old versions, which may have erased records. "
            "Grant s3:ListBucketVersions and s3:DeleteObjectVersion there, then publish again."
        )

    def from_before() -> list[StoredObject]:
        """The files of earlier versions, and of other tries at the first clean one."""
        others = (listed for listed in store.list(versions=True) if state.clean_stem not in listed.key)
        return [listed for listed in others if (version := version_in(listed.key)) is not None and version <= clean]

    if not from_before():
        return
    clear(table, timedelta(0), after_erasure=True)
    # Commits and manifests have each file's least and greatest values, so their old versions go first.
    old = [listed for listed in store.list(versions=True) if not listed.latest]
    for listed in sorted(old, key=lambda listed: version_in(listed.key) is not None):
        store.delete(listed.key, listed.version)
    if from_before():
        raise StoreError(f"{table.place.url} still has snapshots from before an erasure. Run publish again.")
