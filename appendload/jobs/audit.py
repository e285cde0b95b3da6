"""Can this watermark be trusted? Compares the whole table with the view, and writes nothing."""

import math
from typing import Any

from appendload.config import Config
from appendload.errors import DataError, UsageError
from appendload.extract.tables import extract_table
from appendload.jobs.comparison import Comparison
from appendload.ledger import Ledger, deliveries
from appendload.ledger.watermarks import Extractions, Reach, Scale
from appendload.load import Pipeline
from appendload.rule import name, names
from appendload.store import Lake

_EXAMPLES = 5


def _suggested(scale: Scale, behind: int) -> int | str:
    """Twice the worst that was seen, rounded up."""
    if scale.kind == "int":
        return 2 * behind
    seconds = 2 * behind / 1e6
    unit, size = ("d", 86400) if seconds >= 2 * 86400 else ("h", 3600) if seconds >= 2 * 3600 else ("m", 60)
    return f"{math.ceil(seconds / size)}{unit}"


def audit(config: Config, lake: Lake, feed_name: str) -> dict[str, Any]:
    feed, ledger = config.feed(feed_name), Ledger(lake, feed_name)
    if not feed.source.watermark:
        raise UsageError(f"Feed {feed_name} has no watermark to audit.")
    scale, mark = Scale(feed), Extractions(feed, ledger.entries(), deliveries(ledger, feed)).mark
    if mark is None:
        raise UsageError(f"Feed {feed_name} has no mark yet. Run `appendload run {feed_name}` first.")
    number = f"{'' if scale.kind == 'int' else 'epoch_us'}({{}}.{name(feed.source.watermark)})"
    theirs, ours = number.format("t"), number.format("o")
    match = " and ".join(f"t.{name(column)} is not distinct from o.{name(column)}" for column in feed.key)
    differs = " or ".join(f"t.{name(column)} is distinct from o.{name(column)}" for column in feed.columns)
    key = ", ".join(f"coalesce(t.{name(column)}, o.{name(column)}) as {name(column)}" for column in feed.key)
    judged = f"""
        create temp table judged as
        select {key}, {mark} - {theirs} as _behind, case
            when t._there is null then 'deleted'
            when {theirs} is null then 'null_watermark'
            when o._there and not ({differs}) then null
            when {theirs} <= {ours} then 'changed_silently'
            when {theirs} < {scale.back(mark)} then 'behind_lookback'
        end as _finding
        from (select *, true as _there from theirs) as t
        full join (select *, true as _there from ours) as o on {match}
        where _finding is not null"""

    with lake.scratch(beside_lake=False) as scratch:
        read = extract_table(feed, config.folder, Reach(), scratch / "table")
        lenient = Pipeline(feed.contract.changed(max_bad_rows="100%"), config.folder)
        comparison = Comparison(config, ledger, read, scratch, lenient)
        if comparison.result.error:
            raise DataError(comparison.result.error)
        with comparison.sides() as db:
            db.execute(judged)
            findings = {}
            for kind in ("changed_silently", "behind_lookback", "null_watermark", "deleted"):
                rows = f"from judged where _finding = '{kind}'"
                some = db.sql(f"select {names(feed.key)} {rows} order by all limit {_EXAMPLES}").to_arrow_table()
                findings[kind] = {
                    "rows": db.execute(f"select count(*) {rows}").fetchall()[0][0],
                    "keys": some.to_pylist(),
                }
            [(behind,)] = db.execute("select max(_behind) from judged where _finding = 'behind_lookback'").fetchall()
    return {
        "feed": feed_name,
        "ok": not comparison.result.rejected_rows and not any(found["rows"] for found in findings.values()),
        "mark": scale.shown(mark),
        "rows": read.rows,
        "rejected_rows": comparison.result.rejected_rows,
        **findings,
        "suggested_lookback": behind and _suggested(scale, behind),
    }
