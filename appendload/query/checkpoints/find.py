"""Finds the best checkpoint that still holds, and what has happened since it was built."""

import logging
from dataclasses import dataclass

import duckdb

from appendload.errors import raise_if_out_of_memory
from appendload.lazy import lazy
from appendload.ledger import Delivery
from appendload.query.checkpoints.feed_rows import FeedRows
from appendload.query.checkpoints.manifest import Checkpoint, stored_checkpoints
from appendload.rule import Steps, literal
from appendload.rule.engine import parquet_file, text_list

log = logging.getLogger(__name__)
_MOST_FETCHED_TO_BIND = 64


@dataclass(frozen=True)
class SinceCheckpoint:
    """The row of `since_checkpoint.sql`. Batches are given by their positions."""

    new_loads: list[Delivery]
    new_covers: list[int]
    all_covers: list[int]
    in_order: bool


def with_manifest(steps: Steps, loads: list[str], covers: dict[str, str]) -> Steps:
    batches, hashes = text_list(list(covers)), text_list(list(covers.values()))
    return steps.bind(
        checkpoint_loads=f"select unnest({text_list(loads)}) as data, unnest(range({len(loads)})) as place",
        checkpoint_covers=f"select unnest({batches}) as batch, unnest({hashes}) as loads_hash",
    )


def _with_checkpoint(steps: Steps, found: Checkpoint | None) -> Steps:
    return with_manifest(steps, found.manifest.loads, found.manifest.covers) if found else with_manifest(steps, [], {})


class CheckpointedFeed:
    """A feed's rows, with its best checkpoint if it has one. Each part is worked out when first needed."""

    def __init__(self, rows: FeedRows) -> None:
        self.rows, self.feed, self.db = rows, rows.feed, rows.db

    @lazy
    def _candidate_steps(self) -> Steps:
        return self.rows.state.steps.materializing("candidates", "candidate_covers", "checkpoint_loads")

    @lazy
    def candidates(self) -> list[Delivery]:
        """The loads that can have a current row."""
        if not self.rows.loaded:
            return []
        query = f"select position from ({self._candidate_steps.select('candidates')}) order by position"
        return self._at([position for (position,) in self.db.execute(query).fetchall()])

    def _at(self, positions: list[int]) -> list[Delivery]:
        return [self.rows.state.deliveries[position - 1] for position in positions]

    def candidate_covers(self) -> dict[str, str]:
        query = f"select batch, loads_hash from ({self._candidate_steps.select('candidate_covers')})"
        return dict(self.db.execute(query).fetchall())

    @lazy
    def checkpoint(self) -> Checkpoint | None:
        """The best one, with its objects held open."""
        if not self.rows.loaded or not self.rows.ledger.cache.newest_first("checkpoint-"):
            return None
        for found in stored_checkpoints(self.rows.ledger.cache, self.rows.state.steps, len(self.candidates)):
            [(holds,)] = self.db.execute(
                _with_checkpoint(self._candidate_steps, found).select("checkpoint_holds")
            ).fetchall()
            if holds and all(self.rows.hold_cached(key) for key in found.objects):
                log.debug("%s: using %s", self.rows.ledger.feed_name, found.key)
                return found
        return None

    @lazy
    def since(self) -> SinceCheckpoint:
        if not self.rows.loaded:
            return SinceCheckpoint([], [], [], in_order=True)
        query = _with_checkpoint(self._candidate_steps, self.checkpoint).select("since_checkpoint")
        [(loads, new_covers, all_covers, in_order)] = self.db.execute(query).fetchall()
        return SinceCheckpoint(self._at(loads or []), new_covers or [], all_covers or [], in_order)

    def keys_may_clash(self, covered_rows_wanted: bool = False) -> bool:
        """Whether the new loads have to be ranked."""
        new_loads = self.since.new_loads
        if not new_loads:
            return False
        # Coverage can spare only a second load from ranking, and only if it is at hand.
        use_coverage = len(new_loads) > 1 and not covered_rows_wanted and "coverage" in self.steps.bound
        steps = _with_checkpoint(self.steps if use_coverage else self.rows.state.steps, self.checkpoint)
        query = steps.given(use_coverage=use_coverage).materializing("new_loads").select("keys_may_clash")
        return bool(self.db.execute(query).fetchall()[0][0])

    @lazy
    def _without_stored_spans(self) -> list[Delivery]:
        if not self.feed.rule.has_spans:
            return []
        manifest = self.checkpoint.manifest if self.checkpoint else None
        stored = {*manifest.loads, *manifest.also_spanned} if manifest else set()
        return [one for one in self.rows.loaded if one.data not in stored]

    @property
    def spans(self) -> str:
        """The step `spans`, reading the rows of only those loads that the checkpoint does not know."""
        unknown = self._without_stored_spans
        steps = self.rows.state.steps.bind(loaded_rows=self.rows.rows_of(unknown))
        if "removed_rows" in steps.bound:
            steps = steps.bind(removed_rows=self.rows.removed_rows_of(unknown))
        spans = steps.select("spans")
        if not (self.checkpoint and self.checkpoint.manifest.spans):
            return spans
        outdated = ", ".join(literal(one) for one in ("", *(one.delivery for one in unknown)))
        stored = parquet_file(self.rows.hold_cached(self.checkpoint.manifest.spans))
        return f"({spans})\nunion all\nselect * from {stored} where _delivery not in ({outdated})"

    @lazy
    def steps(self) -> Steps:
        """The plain rule over the loaded deliveries, with `spans` and `coverage` worked out once."""
        rows, rule = self.rows, self.feed.rule
        steps = rows.state.steps.bind(loaded_rows=rows.rows_of(rows.loaded))
        if rule.has_spans:
            steps = steps.bind(spans=self.spans)
        most_fetched = _MOST_FETCHED_TO_BIND if rows.fetches_early else 0
        too_much_to_fetch = not rows.ledger.lake.store.root and len(self._without_stored_spans) > most_fetched
        if not rule.covers or too_much_to_fetch:
            return steps
        try:
            for step in ("spans", "coverage") if rule.has_spans else ("coverage",):
                self.db.execute(f"create or replace table {rows.table(step)} as {steps.select(step)}")
                steps = steps.bind(**{step: f"select * from {rows.table(step)}"})
        except duckdb.Error as error:  # The same error then comes to those who query these rows, and to nobody else.
            raise_if_out_of_memory(error)
            return steps.given(rows_unreadable=True)
        return steps
