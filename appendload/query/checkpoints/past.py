"""Stores a feed's past: each row that was ever a winner with its interval, and `F_history` itself.

It is validated as a checkpoint is, but over every load, since a load that has no current row still has a past.
"""

import json
from dataclasses import dataclass

from appendload.ledger import Delivery
from appendload.query.checkpoints.current import with_many_covers
from appendload.query.checkpoints.find import candidate_covers, is_valid, since_manifest, with_manifest
from appendload.query.checkpoints.manifest import PastManifest, manifest_keys, settings_hash, store_manifest
from appendload.query.checkpoints.plain import plain_rule
from appendload.query.checkpoints.writing import write_rows
from appendload.query.group import Group, once_per_group
from appendload.rule import Step, Steps, names
from appendload.rule.engine import parquet_file

_MANY_LOADS, _MANY_ROWS = 32, 100_000


@dataclass(frozen=True)
class StoredPast:
    key: str
    manifest: PastManifest
    new_loads: list[Delivery]
    new_covers: list[int]

    @property
    def is_whole(self) -> bool:
        """Whether nothing has happened since it was built."""
        return not self.new_loads and not self.new_covers

    @property
    def keys(self) -> list[str]:
        return [key for key in (self.key, self.manifest.intervals, self.manifest.history) if key]


def _every_load_a_candidate(group: Group) -> Steps:
    return group.steps.bind(candidates=group.steps.render("loaded_deliveries"))


def _name_start(group: Group) -> str:
    return f"past-{settings_hash(group.steps)}"


def _history_can_be_stored(group: Group) -> bool:
    """`deleted_when` may read the clock, and an expiry can make the view raise."""
    return not group.feed.rule.deleted_when and not group.steps.values["may_have_expired"]


@once_per_group
def stored_past(group: Group) -> StoredPast | None:
    """The valid one with the most loads."""
    cache = group.ledger.cache
    for key in manifest_keys(cache, _name_start(group), len(group.loaded)) if group.loaded else ():
        if not (content := cache.read(key)):
            continue
        manifest, steps = PastManifest(**json.loads(content)), _every_load_a_candidate(group)
        if is_valid(group, steps, manifest):
            since = since_manifest(group, steps, manifest)
            return StoredPast(key, manifest, since.new_loads, since.new_covers)
    return None


def _select(group: Group, key: str | None) -> str | None:
    path = key and group.open_cached(key, only_in_part=True)
    return f"select * from {parquet_file(path)}" if path else None


def as_of_steps(group: Group) -> Steps:
    """Steps whose `current` equals the plain rule's, once they are given a time."""
    past = stored_past(group)
    if not past or not (intervals := _select(group, past.manifest.intervals)):
        return with_many_covers(plain_rule(group))
    if past.is_whole:
        steps = group.steps.given(may_be_covered=False).using(winners="stored_winners")
    else:
        steps = with_many_covers(plain_rule(group)).bind(loaded_rows=group.rows_of(past.new_loads))
        steps = steps.using(counted_rows="rows_since_intervals")
    return steps.bind(stored_intervals=intervals)


@once_per_group
def _steps_since(group: Group) -> Steps | None:
    """Steps that work out only what the newer loads change. None if one of those came late, or nothing is stored."""
    past = stored_past(group)
    if not past or not group.feed.key or not (intervals := _select(group, past.manifest.intervals)):
        return None
    news = with_manifest(_every_load_a_candidate(group), past.manifest).select("news_since_past")
    group.db.execute(f"create or replace table {(table := group.table('news_since_past'))} as {news}")
    if not group.db.execute(f"select bool_and(is_later) from {table}").fetchall()[0][0]:
        return None
    steps = plain_rule(group).given(new_covers=past.new_covers).materializing("reopened_winners")
    steps = steps.bind(
        stored_intervals=intervals,
        news_since_past=f"select * from {table}",
        loaded_rows=group.rows_of(past.new_loads),
        new_rows=steps.render("counted_rows"),
        counted_rows=Step("from reopened_winners union all by name from new_rows", ("reopened_winners", "new_rows")),
    )
    return steps.materializing("counted_rows")


def interval_steps(group: Group) -> Steps:
    """Steps for the views that read `winner_intervals`."""
    past = stored_past(group)
    if past and past.is_whole and (intervals := _select(group, past.manifest.intervals)):
        return group.steps.bind(winner_intervals=intervals)
    if steps := _steps_since(group):
        return steps.bind(newer_intervals=steps.render("winner_intervals")).using(winner_intervals="intervals_since")
    return plain_rule(group)


def history_steps(group: Group) -> Steps:
    past = stored_past(group)
    history = past and _history_can_be_stored(group) and _select(group, past.manifest.history)
    if past and history and past.is_whole:
        # The feed's columns may have been put in another order since.
        columns = names([*group.feed.columns, "_valid_from", "_valid_to", *group.feed.supplier_column])
        return group.steps.bind(history=f"select {columns} from ({history})")
    if history and (steps := _steps_since(group)):
        return steps.bind(stored_history=history, newer_history=steps.render("history")).using(history="history_since")
    return interval_steps(group)


def is_past_worth_renewing(group: Group) -> bool:
    """A run keeps up a past that someone has stored, for as long as that needs no old load."""
    if not (past := stored_past(group)):
        return False
    new_rows, all_rows = (sum(load.rows or 0 for load in loads) for loads in (past.new_loads, group.loaded))
    is_much = len(past.new_loads) >= _MANY_LOADS or new_rows >= max(_MANY_ROWS, all_rows // 20)
    return is_much and _steps_since(group) is not None


def past_is_behind(group: Group) -> bool:
    past = stored_past(group)
    if not past or not past.is_whole:
        return len(group.loaded) > 1
    is_there = {stored.key for stored in group.ledger.cache.listing}.issuperset(past.keys)
    return not is_there or (_history_can_be_stored(group) and not past.manifest.history)


def build_past(group: Group) -> StoredPast:
    cache, history = group.ledger.cache, None
    covers = candidate_covers(group, _every_load_a_candidate(group))
    with cache.lake.scratch() as scratch:
        past, since = stored_past(group), _steps_since(group)
        intervals = (interval_steps(group) if since else plain_rule(group)).select("next_intervals")
        # In this order, the rows that were current at one time lie close together.
        write_rows(group, intervals, scratch / "intervals", "_ended_at, _received_at")
        if _history_can_be_stored(group):
            steps = group.steps.bind(winner_intervals=f"select * from {parquet_file(scratch / 'intervals')}")
            steps = history_steps(group) if past and since and past.manifest.history else steps
            # `history_since.sql` reads the open stretches on their own.
            order = f"_valid_to is null, {names(group.feed.key)}" if group.feed.key else ""
            write_rows(group, steps.select("history"), scratch / "history", order)
            history = cache.put("history", ".parquet", scratch / "history")
        intervals = cache.put("intervals", ".parquet", scratch / "intervals")
        manifest = PastManifest([load.data for load in group.loaded if load.data], covers, intervals, history)
        return StoredPast(store_manifest(cache, _name_start(group), manifest, scratch), manifest, [], [])
