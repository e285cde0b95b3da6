"""Binds `F` so that it does least: a checkpoint, the few loads outside it, and ranking only where keys can clash."""

from contextlib import suppress
from typing import NamedTuple

import duckdb

from appendload.errors import DataError
from appendload.query.checkpoints.find import CheckpointedFeed
from appendload.query.checkpoints.manifest import sort_order
from appendload.rule import Steps, literal, name
from appendload.rule.engine import text_list

_FEW = 16  # Up to this many new loads are opened when the view is bound, and covers are tried one by one.
_FEW_ROWS = 20_000


class _Range(NamedTuple):
    """A column, and SQL for its least and greatest value."""

    column: str
    least: str
    greatest: str


def shortcut(feed: CheckpointedFeed, keep_covered: bool = False) -> Steps:
    """Steps whose `current` equals the plain rule's. With `keep_covered`, so does `winners`, over the candidates."""
    checkpoint, since = feed.checkpoint, feed.since
    new_loads = [one for one in since.new_loads if one.rows]
    in_order = since.in_order and not keep_covered
    # A checkpoint's winner can beat a newer row only by `order_by`, or if the newer row's file came late.
    rank_checkpoint = bool(checkpoint and new_loads and feed.feed.key and (feed.feed.contract.order_by or not in_order))

    steps = _with_covers(feed, since.new_covers if in_order else since.all_covers)
    rows, new_range = feed.rows.rows_of(new_loads), None
    if checkpoint and feed.rows.fetches_early and 0 < len(new_loads) <= _FEW:
        with suppress(duckdb.Error, DataError):  # The same error then comes to those who query these rows.
            rows = feed.rows.rows_of(new_loads, fetch_now=True)
            new_range = _range_of(feed, rows)
    steps = steps.bind(loaded_rows=rows).given(
        all_keys_wanted=keep_covered,
        has_checkpoint=checkpoint is not None,
        in_order=in_order,
        new_positions=[one.position for one in new_loads],
        new_range=new_range,
        rank=rank_checkpoint or feed.keys_may_clash(covered_rows_wanted=keep_covered),
        rank_checkpoint=rank_checkpoint,
        skip_covered=bool(checkpoint and checkpoint.manifest.covered_rows and not keep_covered),
    )
    steps = steps.bind(new_rows=steps.render("counted_rows"))
    if checkpoint:
        steps = steps.bind(checkpoint=feed.rows.checkpoint_rows(checkpoint.manifest.winners))
    if new_range and not keep_covered:
        steps = _look_up_once(feed, steps)
    return steps.bind(
        new_winners=steps.render("winners"),
        counted_rows=steps.render("rows_to_rank"),
        winners=steps.render("quick_winners"),
    )


def _with_covers(feed: CheckpointedFeed, positions: list[int]) -> Steps:
    """Steps whose `coverage` has just these batches."""
    steps = feed.rows.state.steps
    if not positions:
        return steps.given(may_be_covered=False)
    listed = text_list([str(position) for position in positions])
    coverage = f"select * from ({feed.steps.select('coverage')}) where _position in (select unnest({listed}::bigint[]))"
    if len(positions) > _FEW:
        steps = with_many_covers(steps)
    return steps.bind(coverage=coverage).given(few_covers=len(positions) <= _FEW and not feed.feed.rule.scope)


def with_many_covers(steps: Steps) -> Steps:
    window = steps.feed.rule.window
    is_timestamp = window and steps.feed.columns[window].kind.startswith("timestamp")
    return steps.using(current_rows="current_rows_by_day") if is_timestamp else steps


def _look_up_once(feed: CheckpointedFeed, steps: Steps) -> Steps:
    """Files often restate nearly all of their range. The few rows left are then found now, not in each query."""
    table = feed.rows.table("not_restated")
    try:
        [(rows,)] = feed.db.execute(
            f"create or replace table {table} as from ({steps.select('not_restated')}) limit {_FEW_ROWS}"
        ).fetchall()
    except duckdb.Error:  # The same error then comes to those who query these rows.
        return steps
    if rows == _FEW_ROWS:
        return steps
    return steps.bind(not_restated=f"select * from {table}{'' if rows else ' where false'}")


def _range_of(feed: CheckpointedFeed, rows: str) -> _Range | None:
    """The range of the new rows in the column that the checkpoint is sorted by. None if they have a null there."""
    if not (order := sort_order(feed.feed)):
        return None
    value, kind = name(order[0]), feed.feed.columns[order[0]].sql_type
    query = f"select min({value})::varchar, max({value})::varchar, count(*) - count({value}) from ({rows})"
    [(least, greatest, nulls)] = feed.db.execute(query).fetchall()
    return None if nulls else _Range(order[0], f"{literal(least)}::{kind}", f"{literal(greatest)}::{kind}")
