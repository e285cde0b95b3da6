"""Each feed at a glance, and what needs attention."""

from collections import Counter
from contextlib import suppress

from appendload import times
from appendload.errors import UsageError
from appendload.lake_config.other_feeds import other_feeds
from appendload.ledger import Delivery, Selection
from appendload.monitor.commands import retry_command
from appendload.monitor.notes import is_watched
from appendload.query import FeedQueries, Session
from appendload.query.session import view_problems
from appendload.query.table_inputs import TableInputs
from appendload.results import DeliveryCounts, Failure, FeedStatus, Status, SupplierStatus, TableStatus
from appendload.sources.database.watermarks import PastExtractions, WatermarkScale
from appendload.store import Lake
from appendload.text import chosen


def status(session: Session, suppliers: tuple[str, ...] = ()) -> Status:
    """With `suppliers`, only their deliveries are counted, and feeds that have none of them are left out."""
    feeds = [feed_status(queries, suppliers) for queries in session.all_feeds()]
    if suppliers:
        known = {name for queries in session.all_feeds() for name in queries.feed.suppliers}
        known |= {sent.supplier for queries in session.all_feeds() for sent in queries.deliveries if sent.supplier}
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


def feed_status(queries: FeedQueries, suppliers: tuple[str, ...] = ()) -> FeedStatus:
    """From the ledger alone, so `bytes` is empty."""
    feed, asked = queries.feed, Selection(suppliers=suppliers)
    known = [delivery for delivery in queries.deliveries if asked.has_supplier(delivery.supplier)]
    by_supplier: dict[str, list[Delivery]] = {name: [] for name in feed.suppliers if asked.has_supplier(name)}
    for delivery in known:
        if delivery.supplier:
            by_supplier.setdefault(delivery.supplier, []).append(delivery)
    incomplete = (warning for supplier, warning in queries.incomplete_batches.items() if asked.has_supplier(supplier))
    return FeedStatus(
        feed=queries.name,
        mode="snapshot" if feed.source.is_database and not feed.source.watermark else feed.rule.mode,
        mark=_watermark(queries),
        **_counts(known),
        is_watched=is_watched(queries, times.now()),
        held_back=" ".join(incomplete) or None,
        failures=[
            _failure(queries, delivery)
            for delivery in known
            if delivery.status == "failed" or (delivery.stale and delivery.error)
        ],
        suppliers=[
            SupplierStatus(supplier=name, mode=feed.of(name).rule.mode, **_counts(by_supplier[name]))
            for name in sorted(by_supplier)
        ],
        bytes={},
    )


def _bytes_by_kind(lake: Lake, feed_name: str) -> dict[str, int]:
    sizes = dict.fromkeys(["raw", "data", "rejects", "ledger", "cache"], 0)
    for stored in lake.store.list(f"{lake.folder_of(feed_name)}/"):
        if (kind := stored.key.split("/")[1].removesuffix("-empty")) in sizes:
            sizes[kind] += stored.size
    return sizes


def _watermark(queries: FeedQueries) -> int | str | None:
    if queries.feed.source.watermark:
        with suppress(UsageError):  # Its table or query has a variable that only the loader has.
            watermark = PastExtractions(queries.feed, queries.entries, queries.deliveries).watermark
            return None if watermark is None else WatermarkScale(queries.feed).shown(watermark)
    return None


def _counts(known: list[Delivery]) -> DeliveryCounts:
    counts, loaded = (
        Counter(delivery.status for delivery in known),
        [delivery for delivery in known if delivery.status == "loaded"],
    )
    newest = max((delivery.received_at for delivery in loaded if delivery.received_at), default=None)
    return DeliveryCounts(
        loaded=counts["loaded"],
        failed=counts["failed"],
        pending=counts["pending"],
        held=counts["held"],
        superseded=counts["superseded"],
        repeat=counts["repeat"],
        retracted=counts["retracted"],
        withdrawn=counts["withdrawn"],
        stale=sum(delivery.stale for delivery in known),
        rows=sum(delivery.rows or 0 for delivery in loaded),
        rejected_rows=sum(delivery.rejected_rows or 0 for delivery in loaded),
        newest=times.iso(newest) if newest else None,
    )


def _failure(queries: FeedQueries, delivery: Delivery) -> Failure:
    return Failure(
        file=delivery.file,
        delivery=delivery.delivery,
        supplier=delivery.supplier,
        error=delivery.error,
        refusal=queries.refusal_of(delivery),
        command=retry_command(queries, delivery, queries.group_of(delivery).by_supplier[delivery.supplier]),
        rejected_rows=delivery.rejected_rows if delivery.status == "failed" else None,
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
            out_of_date=not all(
                tables[needed].is_up_to_date for needed in (table, *inputs.upstream) if needed in tables
            ),
        )
        for table, inputs in tables.items()
    ]
