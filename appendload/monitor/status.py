"""Each feed at a glance, and what needs attention."""

from collections import Counter
from contextlib import suppress

from appendload import times
from appendload.errors import UsageError
from appendload.ledger import Delivery
from appendload.monitor.commands import retry_command
from appendload.query import FeedViews, Session
from appendload.query.session import view_problems
from appendload.query.table_inputs import TableInputs
from appendload.results import Failure, FeedStatus, Status, TableStatus
from appendload.sources.database.watermarks import PastExtractions, WatermarkScale


def status(session: Session) -> Status:
    return Status(
        feeds=[feed_status(session.feed(name)) for name in session.feed_names],
        tables=_table_statuses(session),
        broken_views=view_problems(session.config),
    )


def feed_status(views: FeedViews) -> FeedStatus:
    feed, counts = views.feed, Counter(one.status for one in views.deliveries)
    newest = views.loaded[-1].received_at if views.loaded else None
    watermark = PastExtractions(feed, views.entries, views.deliveries).watermark if feed.source.watermark else None
    failing = (one for one in views.deliveries if one.status == "failed" or (one.stale and one.error))
    return FeedStatus(
        feed=views.name,
        mode="snapshot" if feed.source.is_database and not feed.source.watermark else feed.rule.mode,
        mark=None if watermark is None else WatermarkScale(feed).shown(watermark),
        loaded=counts["loaded"],
        failed=counts["failed"],
        pending=counts["pending"],
        superseded=counts["superseded"],
        repeat=counts["repeat"],
        retracted=counts["retracted"],
        stale=sum(one.stale for one in views.deliveries),
        rows=sum(one.rows or 0 for one in views.loaded),
        rejected_rows=sum(one.rejected_rows or 0 for one in views.loaded),
        newest=times.iso(newest) if newest else None,
        held_back=views.state.held_back,
        failures=[_failure(views, one) for one in failing],
    )


def _failure(views: FeedViews, one: Delivery) -> Failure:
    return Failure(
        file=one.file,
        delivery=one.delivery,
        error=one.error,
        command=retry_command(views, one),
        rejected_rows=one.rejected_rows if one.status == "failed" else None,
    )


def _table_statuses(session: Session) -> list[TableStatus]:
    tables = {}
    for table in session.config.tables:
        with suppress(UsageError):  # It is listed among the broken views.
            tables[table] = TableInputs(session, table)
    return [
        TableStatus(
            name=table,
            built_at=inputs.last.built_at if inputs.last else None,
            rows=inputs.last.rows if inputs.last else None,
            out_of_date=not all(tables[one].is_up_to_date for one in (table, *inputs.upstream) if one in tables),
        )
        for table, inputs in tables.items()
    ]
