"""Finds the partitions in which the view differs from the table."""

import logging

from appendload.export.changes import FeedChanges, StartAgain
from appendload.export.targets.open_table.state import State
from appendload.export.targets.open_table.table_layout import TableLayout, partition_id
from appendload.query import Session

log = logging.getLogger(__name__)
Digests = dict[str, tuple[int, int]]


def changed_partitions(
    session: Session, layout: TableLayout, query: str, state: State, changes: FeedChanges | None
) -> set[str]:
    """With a cursor, it reads only rows that can have changed. Without one, it reads the whole view."""
    if changes and state.cursor:
        try:
            sides = changes.since(state.cursor)
        except StartAgain as reason:
            log.info("Comparing every partition: %s", reason)
        else:
            if sides.is_unchanged:
                return set()
            return _differing(_digests(session, layout, sides.earlier), _digests(session, layout, sides.later))
    published = {partition: (stored.rows, stored.digest) for partition, stored in state.partitions.items()}
    return _differing(published, _digests(session, layout, query))


def _differing(earlier: Digests, later: Digests) -> set[str]:
    return {partition for partition, _ in earlier.items() ^ later.items()}


def _digests(session: Session, layout: TableLayout, query: str) -> Digests:
    with session.errors():
        batches = session.db.sql(layout.digests(query)).to_arrow_table().to_batches()
    found = {}
    for batch in batches:
        counts, sums = (column.to_pylist() for column in batch.columns[-2:])
        for row, digest in enumerate(zip(counts, sums, strict=True)):
            found[partition_id(layout.values_at(batch, row))] = digest
    return found
