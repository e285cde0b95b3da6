"""Binds `F` so that it does least: a checkpoint, the few loads outside it, and ranking only where keys can clash."""

from contextlib import suppress
from typing import NamedTuple

import duckdb

from appendload.errors import DataError
from appendload.query.checkpoints.find import best_checkpoint, best_manifest, since_checkpoint, with_manifest
from appendload.query.checkpoints.manifest import sort_order
from appendload.query.checkpoints.plain import plain_rule
from appendload.query.group import Group, once_per_group
from appendload.rule import Steps, literal, name
from appendload.rule.engine import text_list

_FEW = 16  # Up to this many new loads are opened when the view is bound, and covers are tried one by one.
_FEW_ROWS = 20_000


class _Range(NamedTuple):
    """A column, and SQL for its least and greatest value."""

    column: str
    least: str
    greatest: str


@once_per_group
def shortcut(group: Group) -> Steps:
    """The quickest steps whose `current` equals the plain rule's."""
    return quick_steps(group, keep_covered=False)


def quick_steps(group: Group, keep_covered: bool) -> Steps:
    """With `keep_covered`, `winners` equals the plain rule's too, over the candidates."""
    checkpoint, since = best_checkpoint(group), since_checkpoint(group)
    new_loads = [load for load in since.new_loads if load.rows]
    in_order = since.in_order and not keep_covered
    # A checkpoint's winner can beat a newer row only by `order_by`, or if the newer row's file came late.
    rank_checkpoint = bool(
        checkpoint and new_loads and group.feed.key and (group.feed.contract.order_by or not in_order)
    )

    steps = _with_covers(group, since.new_covers if in_order else since.all_covers)
    rows, new_range = group.rows_of(new_loads), None
    if checkpoint and group.scans.fetches_early and 0 < len(new_loads) <= _FEW:
        with suppress(duckdb.Error, DataError):  # The same error then comes to those who query these rows.
            rows = group.rows_of(new_loads, fetch_now=True)
            new_range = _range_of(group, rows)
    steps = steps.bind(loaded_rows=rows).given(
        all_keys_wanted=keep_covered,
        has_checkpoint=checkpoint is not None,
        in_order=in_order,
        new_positions=[load.position for load in new_loads],
        new_range=new_range,
        rank=rank_checkpoint or keys_may_clash(group, covered_rows_wanted=keep_covered),
        rank_checkpoint=rank_checkpoint,
        skip_covered=bool(checkpoint and checkpoint.manifest.covered_rows and not keep_covered),
    )
    steps = steps.bind(new_rows=steps.render("counted_rows"))
    if checkpoint:
        steps = steps.bind(checkpoint=group.checkpoint_rows(checkpoint.manifest.winners))
    if new_range and not keep_covered:
        steps = _look_up_once(group, steps)
    return steps.bind(
        new_winners=steps.render("winners"),
        counted_rows=steps.render("rows_to_rank"),
        winners=steps.render("quick_winners"),
    )


def keys_may_clash(group: Group, covered_rows_wanted: bool = False) -> bool:
    """Whether the new loads have to be ranked."""
    new_loads = since_checkpoint(group).new_loads
    if not new_loads:
        return False
    # Coverage can spare only a second load from ranking, and only if it is at hand.
    use_coverage = len(new_loads) > 1 and not covered_rows_wanted and "coverage" in plain_rule(group).bound
    steps = with_manifest(plain_rule(group) if use_coverage else group.steps, best_manifest(group))
    query = steps.given(use_coverage=use_coverage).materializing("new_loads").select("keys_may_clash")
    return bool(group.db.execute(query).fetchall()[0][0])


def _with_covers(group: Group, positions: list[int]) -> Steps:
    """Steps whose `coverage` has just these batches."""
    steps = group.steps
    if not positions:
        return steps.given(may_be_covered=False)
    listed = text_list([str(position) for position in positions])
    every_cover = plain_rule(group).select("coverage")
    coverage = f"select * from ({every_cover}) where _position in (select unnest({listed}::bigint[]))"
    if len(positions) > _FEW:
        steps = with_many_covers(steps)
    return steps.bind(coverage=coverage).given(few_covers=len(positions) <= _FEW and not group.feed.rule.scope)


def with_many_covers(steps: Steps) -> Steps:
    window = steps.feed.rule.window
    is_timestamp = window and steps.feed.columns[window].kind.startswith("timestamp")
    return steps.using(current_rows="current_rows_by_day") if is_timestamp else steps


def _look_up_once(group: Group, steps: Steps) -> Steps:
    """Files often restate nearly all of their range. The few rows left are then found now, not in each query."""
    table = group.table("not_restated")
    try:
        [(rows,)] = group.db.execute(
            f"create or replace table {table} as from ({steps.select('not_restated')}) limit {_FEW_ROWS}"
        ).fetchall()
    except duckdb.Error:  # The same error then comes to those who query these rows.
        return steps
    if rows == _FEW_ROWS:
        return steps
    return steps.bind(not_restated=f"select * from {table}{'' if rows else ' where false'}")


def _range_of(group: Group, rows: str) -> _Range | None:
    """The range of the new rows in the column that the checkpoint is sorted by. None if it has a null or no row."""
    if not (order := sort_order(group.feed)):
        return None
    value, kind = name(order[0]), group.feed.columns[order[0]].sql_type
    query = f"select min({value})::varchar, max({value})::varchar, count(*) - count({value}) from ({rows})"
    [(least, greatest, nulls)] = group.db.execute(query).fetchall()
    if nulls or least is None:  # An erasure or an expiry may have taken all that a load brought.
        return None
    return _Range(order[0], f"{literal(least)}::{kind}", f"{literal(greatest)}::{kind}")
