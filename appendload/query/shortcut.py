"""Binds `F` so that it does least: a checkpoint, the few loads outside it, and ranking only where keys can clash."""

from contextlib import suppress
from typing import TYPE_CHECKING

import duckdb

from appendload.errors import DataError
from appendload.query.checkpoint import sort_order
from appendload.rule import Steps, literal, name

if TYPE_CHECKING:
    from appendload.query.feed_views import FeedViews

_FEW = 16  # Up to this many fresh loads are opened when the view is bound, and covers tried one by one.
_FEW_ROWS = 20_000


def shortcut(views: "FeedViews", keep_covered: bool = False) -> Steps:
    """Steps whose `current` equals the plain rule's. With `keep_covered`, so does `winners`, over the candidates."""
    feed, candidates, checkpoint = views.feed, views.candidates, views.checkpoint
    fresh = [one for one in views.fresh if one.rows]
    covers = set(candidates.covers)
    inside = set(checkpoint.loads) if checkpoint else set()
    last_inside = max((one.position for one in candidates.loads if one.data in inside), default=0)
    new_covers = covers.difference(checkpoint.covers if checkpoint else ())
    news = [*(one.position for one in fresh), *map(candidates.position, new_covers)]
    # As is usual, all that the checkpoint lacks came after it. Its rows then need no position of their own.
    in_order = not keep_covered and all(position > last_inside for position in news)
    if in_order:
        covers = new_covers

    steps = views.state.steps.given(all_keys_wanted=keep_covered)
    if covers:
        since = min(map(candidates.position, covers))
        steps = steps.bind(coverage=f"select * from ({views.steps.select('coverage')}) where _position >= {since}")
        steps = steps.given(few_covers=len(covers) <= _FEW and not feed.rule.scope)
    else:
        steps = steps.given(by_snapshots=False, by_windows=False)

    rows, split = views.rows_of(fresh), None
    if checkpoint and 0 < len(fresh) <= _FEW:
        with suppress(duckdb.Error, DataError):  # The same error then comes to those who query these rows.
            rows = views.rows_of(fresh, at_hand=True)
            split = _range_of(views, rows)
    steps = steps.bind(loaded_rows=rows)
    counted = f"select *, {fresh[0].position}::bigint as _position from loaded_rows" if len(fresh) == 1 else None

    contested = bool(checkpoint and fresh and feed.key and (feed.contract.order_by or not in_order))
    if checkpoint:
        steps = steps.given(in_order=in_order, split=split, any_fresh=bool(fresh and feed.key))
        steps = steps.given(skip_covered=checkpoint.covered_rows and not keep_covered)
        steps = steps.bind(checkpoint=views.checkpoint_rows)
        if split and not keep_covered:
            steps = _look_up_once(views, steps)
    steps = steps.bind(counted=counted or steps.render("counted"))
    if contested:
        steps = steps.bind(counted=f"{steps.bound['counted']}\nunion all\nselect * from contested")

    # Without ranking, covered rows stay among the winners until `survivors` drops them.
    ranked = contested or candidates.need_ranking(fresh) or (keep_covered and feed.key and len(fresh) > 1)
    winners = [steps.render("winners") if ranked else "select * from counted"] if fresh or not checkpoint else []
    return steps.bind(winners="\nunion all\n".join([*winners, *["select * from kept"] * bool(checkpoint)]))


def _look_up_once(views: "FeedViews", steps: Steps) -> Steps:
    """Files often restate nearly all of their range. The few rows left are then found now, not in each query."""
    table = views.table("not_restated")
    found = f"create or replace table {table} as from ({steps.select('not_restated')}) limit {_FEW_ROWS}"
    try:
        [(rows,)] = views.db.execute(found).fetchall()
    except duckdb.Error:  # The same error then comes to those who query these rows.
        return steps
    return (
        steps.bind(not_restated=f"select * from {table}{'' if rows else ' where false'}") if rows < _FEW_ROWS else steps
    )


def _range_of(views: "FeedViews", rows: str) -> tuple[str, str, str] | None:
    """The column that the checkpoint is sorted by, and its least and greatest value in the fresh rows."""
    for column in sort_order(views.feed)[:1]:
        value, kind = name(column), views.feed.columns[column].sql_type
        query = f"select min({value})::varchar, max({value})::varchar, count(*) - count({value}) from ({rows})"
        [(least, greatest, nulls)] = views.db.execute(query).fetchall()
        if not nulls:
            return value, f"{literal(least)}::{kind}", f"{literal(greatest)}::{kind}"
    return None
