"""Can this watermark be trusted? Compares the whole table with the view, and writes nothing."""

import math

from appendload.config import Config
from appendload.errors import DataError, UsageError
from appendload.ledger import Ledger, deliveries
from appendload.load import Pipeline
from appendload.redact.erasures import erasures_of
from appendload.results import Audit, MissedRows
from appendload.rule import name, names
from appendload.run.comparison import Comparison
from appendload.sources.database.extraction import extract_table
from appendload.sources.database.watermarks import PastExtractions, ReadRange, WatermarkScale
from appendload.store import Lake

_EXAMPLES = 5


def _suggested(scale: WatermarkScale, behind: int) -> int | str:
    """Twice the worst that was seen, rounded up."""
    if scale.kind == "int":
        return 2 * behind
    seconds = 2 * behind / 1e6
    unit, size = ("d", 86400) if seconds >= 2 * 86400 else ("h", 3600) if seconds >= 2 * 3600 else ("m", 60)
    return f"{math.ceil(seconds / size)}{unit}"


def audit(config: Config, lake: Lake, feed_name: str) -> Audit:
    feed, ledger = config.feed(feed_name), Ledger(lake, feed_name)
    if not feed.source.watermark:
        raise UsageError(f"Feed {feed_name} has no watermark to audit.")
    scale, mark = WatermarkScale(feed), PastExtractions(feed, ledger.entries(), deliveries(ledger, feed)).watermark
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
            when {theirs} < {scale.start_of_next_read(mark)} then 'behind_lookback'
        end as _finding
        from (select *, true as _there from theirs) as t
        full join (select *, true as _there from ours) as o on {match}
        where _finding is not null"""

    with lake.scratch(beside_lake=False) as scratch:
        read = extract_table(feed, config.folder, ReadRange(), scratch / "table")
        lenient = Pipeline(feed.contract.changed(max_bad_rows="100%"), config.folder)
        comparison = Comparison(
            config, ledger, read.path, read.began, scratch, lenient, erasures_of(ledger, feed, record=False)
        )
        if comparison.result.error:
            raise DataError(comparison.result.error)
        with comparison.both_sides() as db:
            db.execute(judged)
            missed = {}
            for kind in ("changed_silently", "behind_lookback", "null_watermark", "deleted"):
                rows = f"from judged where _finding = '{kind}'"
                keys = db.sql(f"select {names(feed.key)} {rows} order by all limit {_EXAMPLES}").to_arrow_table()
                [(count,)] = db.execute(f"select count(*) {rows}").fetchall()
                missed[kind] = MissedRows(rows=count, keys=keys.to_pylist())
            [(behind,)] = db.execute("select max(_behind) from judged where _finding = 'behind_lookback'").fetchall()
    return Audit(
        feed=feed_name,
        ok=not comparison.result.rejected_rows and not any(found["rows"] for found in missed.values()),
        mark=scale.shown(mark),
        rows=read.rows,
        rejected_rows=comparison.result.rejected_rows,
        changed_silently=missed["changed_silently"],
        behind_lookback=missed["behind_lookback"],
        null_watermark=missed["null_watermark"],
        deleted=missed["deleted"],
        suggested_lookback=behind and _suggested(scale, behind),
    )
