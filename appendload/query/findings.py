"""The parts of the view `findings`. Each is a SELECT of `feed`, `check_name` and `message`."""

from datetime import datetime
from pathlib import Path

import duckdb
import pyarrow as pa

from appendload.config.column import NUMBER_KINDS, TIME_KINDS
from appendload.query.expectations import ledger_findings
from appendload.query.feed_views import FeedViews
from appendload.rule import literal, sql_error


def stated(check: str, message: str) -> str:
    return f"select null::varchar as feed, {literal(check)} as check_name, {literal(message)} as message"


def of_feed(views: FeedViews, at: datetime) -> str:
    found, table, feed = list(ledger_findings(views, at)), views.table("findings"), literal(views.name)
    columns = [pa.array([one[place] for one in found], pa.string()) for place in (0, 1)]
    views.db.register("_found", pa.table(columns, ["check_name", "message"]))
    views.db.execute(f"create or replace table {table} as from _found")
    views.db.unregister("_found")
    query = f"select {feed} as feed, * from {table}"
    if views.feed.rule.window and views.feed.columns[views.feed.rule.window].kind in NUMBER_KINDS + TIME_KINDS:
        holes = f"select {feed}, 'hole', message || '.' from ({views.steps.select('holes')})"
        try:
            views.db.execute(f"describe {holes}").fetchall()
        except duckdb.Error as error:
            holes = f"select {feed}, 'broken', {literal(f'{sql_error(error)} Run `appendload verify`.')}"
        query += f"\nunion all\n{holes}"
    return query


def of_own_check(path: Path, select: str) -> str:
    return f"""
        select null::varchar as feed, {literal(path.stem)} as check_name, concat(
            {literal(f"checks/{path.name} returns ")},
            count(*), if(count(*) = 1, ' row: ', ' rows, such as '), min(_found::varchar)
        ) as message
        from (\n{select}\n) as _found having count(*) > 0"""
