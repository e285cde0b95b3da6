"""Each feed at a glance, and what needs attention."""

from collections import Counter
from contextlib import suppress

from appendload import times
from appendload.errors import UsageError
from appendload.lake_config.other_feeds import other_feeds
from appendload.ledger import Delivery, Selection
from appendload.monitor.commands import retry_command
from appendload.query import FeedQueries, Session
from appendload.query.session import view_problems
from appendload.query.table_inputs import TableInputs
from appendload.results import DeliveryCounts, Failure, FeedStatus, Status, SupplierStatus, TableStatus
from appendload.sources.database.watermarks import PastExtractions, WatermarkScale
from appendload.store import Lake
from appendload.text import chosen


def status(session: Session, suppliers: tuple[str, ...] = ()) -> Status:
    """With `suppliers`, only their deliveries are counted, and feeds that have none of them are left out."""
    feeds = [feed_status(views, suppliers) for views in session.all_feeds()]
    if suppliers:
        known = {one["supplier"] for name in session.feed_names for one in feed_status(session.feed(name))["suppliers"]}
        chosen(suppliers, sorted(known), "supplier")
    feeds = [feed for feed in feeds if feed["suppliers"] or not suppliers]
    for feed in feeds:
        feed["bytes"] = _bytes_by_kind(session.lake, feed["feed"])
    return Status(
        feeds=feeds,
        tables=table_statuses(session),
        broken_views=view_problems(session.config),
        other_feeds=[] if suppliers else other_feeds(session.config, session.lake),
    )


def feed_status(views: FeedQueries, suppliers: tuple[str, ...] = ()) -> FeedStatus:
    """From the ledger alone, so `bytes` is empty."""
    feed, asked = views.feed, Selection(suppliers=suppliers)
    known = [one for one in views.deliveries if asked.has_supplier(one.supplier)]
    by_supplier: dict[str, list[Delivery]] = {name: [] for name in feed.suppliers if asked.has_supplier(name)}
    for one in known:
        if one.supplier:
            by_supplier.setdefault(one.supplier, []).append(one)
    incomplete = (warning for supplier, warning in views.incomplete_batches.items() if asked.has_supplier(supplier))
    return FeedStatus(
        feed=views.name,
        mode="snapshot" if feed.source.is_database and not feed.source.watermark else feed.rule.mode,
        mark=_watermark(views),
        **_counts(known),
        held_back=" ".join(incomplete) or None,
        failures=[_failure(views, one) for one in known if one.status == "failed" or (one.stale and one.error)],
        suppliers=[
            SupplierStatus(supplier=name, mode=feed.of(name).rule.mode, **_counts(by_supplier[name]))
            for name in sorted(by_supplier)
        ],
        bytes={},
    )


def _bytes_by_kind(lake: Lake, feed_name: str) -> dict[str, int]:
    sizes = dict.fromkeys(["raw", "data", "rejects", "ledger", "cache"], 0)
    for item in lake.store.list(f"{lake.folder_of(feed_name)}/"):
        if (kind := item.key.split("/")[1].removesuffix("-empty")) in sizes:
            sizes[kind] += item.size
    return sizes


def _watermark(views: FeedQueries) -> int | str | None:
    if views.feed.source.watermark:
        with suppress(UsageError):  # Its table or query has a variable that only the loader has.
            watermark = PastExtractions(views.feed, views.entries, views.deliveries).watermark
            return None if watermark is None else WatermarkScale(views.feed).shown(watermark)
    return None


def _counts(known: list[Delivery]) -> DeliveryCounts:
    counts, loaded = Counter(one.status for one in known), [one for one in known if one.status == "loaded"]
    newest = max((one.received_at for one in loaded if one.received_at), default=None)
    return DeliveryCounts(
        loaded=counts["loaded"],
        failed=counts["failed"],
        pending=counts["pending"],
        held=counts["held"],
        superseded=counts["superseded"],
        repeat=counts["repeat"],
        retracted=counts["retracted"],
        withdrawn=counts["withdrawn"],
        stale=sum(one.stale for one in known),
        rows=sum(one.rows or 0 for one in loaded),
        rejected_rows=sum(one.rejected_rows or 0 for one in loaded),
        newest=times.iso(newest) if newest else None,
    )


def _failure(views: FeedQueries, one: Delivery) -> Failure:
    return Failure(
        file=one.file,
        delivery=one.delivery,
        supplier=one.supplier,
        error=one.error,
        refusal=views.refusal_of(one),
        command=retry_command(views.name, views.feed, one, views.deliveries),
        rejected_rows=one.rejected_rows if one.status == "failed" else None,
    )


def table_statuses(session: Session) -> list[TableStatus]:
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
