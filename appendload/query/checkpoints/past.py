"""Stores a feed's past: each row that was ever a winner with its interval, and `F_history` itself.

It is validated as a checkpoint is, but over every load, since a load that has no current row still has a past.
"""

import json
from dataclasses import asdict, dataclass

from appendload.lazy import lazy
from appendload.ledger import Delivery
from appendload.query.checkpoints.find import CheckpointedFeed, with_manifest
from appendload.query.checkpoints.manifest import manifest_keys, settings_hash
from appendload.query.checkpoints.shortcut import with_many_covers
from appendload.query.checkpoints.writing import write_rows
from appendload.rule import Steps, names
from appendload.rule.engine import parquet_file


@dataclass(frozen=True)
class PastManifest:
    loads: list[str]
    covers: dict[str, str]
    intervals: str
    history: str | None


@dataclass(frozen=True)
class StoredPast:
    key: str
    manifest: PastManifest
    new_loads: list[Delivery]
    is_whole: bool
    """Whether nothing has happened since it was built."""

    @property
    def keys(self) -> list[str]:
        return [key for key in (self.key, self.manifest.intervals, self.manifest.history) if key]


class Past:
    def __init__(self, feed: CheckpointedFeed) -> None:
        self._feed, self._rows, self._cache = feed, feed.rows, feed.rows.ledger.cache

    @lazy
    def _steps(self) -> Steps:
        steps = self._rows.state.steps
        steps = steps.bind(candidates=steps.render("loaded_deliveries"))
        return steps.materializing("candidates", "candidate_covers", "checkpoint_loads")

    @property
    def _name_start(self) -> str:
        return f"past-{settings_hash(self._rows.state.steps)}"

    @property
    def _history_can_be_stored(self) -> bool:
        """`deleted_when` may read the clock, and an expiry can make the view raise."""
        return not self._feed.feed.rule.deleted_when and not self._steps.values["may_have_expired"]

    @lazy
    def stored(self) -> StoredPast | None:
        """The one with the most loads that still holds."""
        for key in manifest_keys(self._cache, self._name_start, len(self._rows.loaded)) if self._rows.loaded else ():
            if not (content := self._cache.read(key)):
                continue
            manifest = PastManifest(**json.loads(content))
            steps = with_manifest(self._steps, manifest.loads, manifest.covers)
            if self._rows.db.execute(steps.select("checkpoint_holds")).fetchall()[0][0]:
                [(new_loads, new_covers, *_)] = self._rows.db.execute(steps.select("since_checkpoint")).fetchall()
                loads = [self._rows.state.deliveries[position - 1] for position in new_loads or ()]
                return StoredPast(key, manifest, loads, not loads and not new_covers)
        return None

    def _select(self, key: str | None) -> str | None:
        path = key and self._rows.hold_cached(key, only_in_part=True)
        return f"select * from {parquet_file(path)}" if path else None

    def as_of_steps(self) -> Steps:
        """Steps whose `current` equals the plain rule's, once they are given a time."""
        if not self.stored or not (intervals := self._select(self.stored.manifest.intervals)):
            return with_many_covers(self._feed.steps)
        if self.stored.is_whole:
            steps = self._rows.state.steps.given(may_be_covered=False).using(winners="stored_winners")
        else:
            steps = with_many_covers(self._feed.steps).bind(loaded_rows=self._rows.rows_of(self.stored.new_loads))
            steps = steps.using(counted_rows="rows_since_intervals")
        return steps.bind(stored_intervals=intervals)

    def interval_steps(self) -> Steps:
        """Steps for the views that read `winner_intervals`."""
        intervals = self.stored and self.stored.is_whole and self._select(self.stored.manifest.intervals)
        return self._rows.state.steps.bind(winner_intervals=intervals) if intervals else self._feed.steps

    def history_steps(self) -> Steps:
        is_usable = self.stored and self.stored.is_whole and self._history_can_be_stored
        history = self.stored and is_usable and self._select(self.stored.manifest.history)
        if not history:
            return self.interval_steps()
        feed = self._feed.feed  # Its columns may have been put in another order since.
        columns = names([*feed.columns, "_valid_from", "_valid_to", *feed.supplier_column])
        return self._rows.state.steps.bind(history=f"select {columns} from ({history})")

    @property
    def is_behind(self) -> bool:
        if not self.stored or not self.stored.is_whole:
            return len(self._rows.loaded) > 1
        is_there = {item.key for item in self._cache.listing}.issuperset(self.stored.keys)
        return not is_there or (self._history_can_be_stored and not self.stored.manifest.history)

    def build(self) -> StoredPast:
        db, history = self._rows.db, None
        covers = dict(
            db.execute(f"select batch, loads_hash from ({self._steps.select('candidate_covers')})").fetchall()
        )
        with self._cache.lake.scratch() as scratch:
            write_rows(self._rows, self._feed.steps.select("next_intervals"), scratch / "intervals")
            if self._history_can_be_stored:
                steps = self._steps.bind(winner_intervals=f"select * from {parquet_file(scratch / 'intervals')}")
                order = f"order by {names(self._feed.feed.key)}" if self._feed.feed.key else ""
                write_rows(self._rows, f"from ({steps.select('history')}) {order}", scratch / "history")
                history = self._cache.put("history", ".parquet", scratch / "history")
            intervals = self._cache.put("intervals", ".parquet", scratch / "intervals")
            manifest = PastManifest([one.data for one in self._rows.loaded if one.data], covers, intervals, history)
            (scratch / "manifest").write_text(json.dumps(asdict(manifest), sort_keys=True))
            key = self._cache.put(f"{self._name_start}-{len(manifest.loads)}", ".json", scratch / "manifest")
        return StoredPast(key, manifest, [], is_whole=True)
