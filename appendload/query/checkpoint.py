"""Finds a checkpoint that still holds: the stored winners of a named set of loads."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from appendload import hashes
from appendload.config import Feed
from appendload.query.candidates import Candidates
from appendload.store.derived import Derived

_VERSION = 1  # Raise it when what a checkpoint holds changes. Older ones are then ignored.
_MOST_TRIED = 8


@dataclass(frozen=True)
class Checkpoint:
    """Its manifest. Loads are named by their `data` objects."""

    key: str
    loads: list[str]
    covers: dict[str, str]
    winners: str
    rows: int
    covered_rows: int
    spans: str | None
    also_spanned: list[str]

    def holds(self, candidates: Candidates) -> bool:
        counting = {one.data for one in candidates.loads}
        return counting.issuperset(self.loads) and self.covers.items() <= candidates.covers.items()


def stem(feed: Feed) -> str:
    """`deleted_when` is no part of a checkpoint, because SQL can depend on the clock."""
    rule = feed.rule.checkpoint_settings
    return f"checkpoint-{hashes.of_value([_VERSION, feed.contract.hash, rule], 12)}"


def sort_order(feed: Feed) -> list[str]:
    """Time first, since that is what files restate and what analysts filter on."""
    times = ("date", "timestamp", "timestamptz")
    return sorted(feed.key, key=lambda column: (column != feed.rule.window, feed.columns[column].kind not in times))


def checkpoints(derived: Derived, feed: Feed, candidates: Candidates) -> Iterator[Checkpoint]:
    """Those that hold, with the most loads first."""
    keys = derived.newest_first(stem(feed))
    fitting = [key for key in keys if _count(key) <= len(candidates.loads)]
    for key in sorted(fitting, key=_count, reverse=True)[:_MOST_TRIED]:
        if (content := derived.read(key)) and (found := Checkpoint(key, **json.loads(content))).holds(candidates):
            yield found


def _count(key: str) -> int:
    return int(key.rsplit("-", 2)[1])
