"""Whose a ledger entry is. The macro `supplier_of` in `views/` decides it."""

from collections.abc import Sequence

import pyarrow as pa

from appendload.config import Feed
from appendload.ledger.entries import DeliveryEntry
from appendload.ledger.ledger import Ledger
from appendload.rule import Steps, scratch_cursor

_SQL = """
{% from "macros.sql" import supplier_of with context %}
select {{ supplier_of("recorded", "source_key") }} from _asked order by place
"""


def suppliers_of(feed: Feed, paths: Sequence[tuple[str | None, str]]) -> list[str | None]:
    """From the supplier that each entry records, if any, and its source key."""
    if not feed.has_suppliers or not paths:
        return [None] * len(paths)
    recorded, keys = (pa.array(column, pa.string()) for column in zip(*paths, strict=True))
    with scratch_cursor() as db:
        db.register("_asked", pa.table({"place": range(len(paths)), "recorded": recorded, "source_key": keys}))
        return [supplier for (supplier,) in db.execute(Steps.of("", feed).query(_SQL)).fetchall()]


def copies_by_supplier(ledger: Ledger, feed: Feed) -> dict[str | None, list[DeliveryEntry]]:
    entries, found = ledger.of_kind("delivery"), dict[str | None, list[DeliveryEntry]]()
    suppliers = suppliers_of(feed, [(entry.get("supplier"), entry["source_key"]) for entry in entries])
    for supplier, entry in zip(suppliers, entries, strict=True):
        found.setdefault(supplier, []).append(entry)
    return found
