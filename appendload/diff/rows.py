"""Saves one side of the comparison: a feed's current rows under one config."""

from dataclasses import dataclass
from pathlib import Path

from appendload.config import Config, Feed
from appendload.ledger import Ledger
from appendload.query import Session
from appendload.rule import literal, name


@dataclass(frozen=True)
class SavedRows:
    feed: Feed
    parquet: Path
    suppliers: dict[str, str | None]
    """By delivery."""


def save_rows(config: Config, ledger: Ledger, target: Path) -> SavedRows:
    feed = ledger.feed_name
    with Session(config, ledger.lake, feeds=[feed], ledgers=[ledger]) as session, session.errors():
        session.bind(feed)
        session.db.execute("set preserve_insertion_order = false")
        session.db.execute(f"copy (from {name(feed)}) to {literal(str(target))} (format parquet)")
        suppliers = {delivery.delivery: delivery.supplier for delivery in session.feed(feed).deliveries}
    return SavedRows(config.feed(feed), target, suppliers)
