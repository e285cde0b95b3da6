"""A supplier's name does not fit the config, so its rows may count twice, or be read with the wrong settings."""

import difflib
import re
from collections.abc import Iterator

from appendload.config import DEFAULT_SUPPLIER, Feed, Location
from appendload.config.suppliers import names_suppliers
from appendload.ledger import Delivery
from appendload.ledger.suppliers import copies_by_supplier
from appendload.monitor.findings.kinds import CheckContext, Found, LedgerFinding
from appendload.monitor.harm import Harm
from appendload.text import counted, shown


def _has_a_source(feed: Feed, supplier: str, known: list[Delivery]) -> bool:
    location = feed.source.location
    if feed.of(supplier).has_own_source or not isinstance(location, Location):
        return feed.of(supplier).has_own_source
    if not names_suppliers(location):
        return supplier == feed.name_today(DEFAULT_SUPPLIER)
    if supplier == DEFAULT_SUPPLIER:
        return any(re.fullmatch(location.key_regex or "", delivery.source_key) for delivery in known)
    return supplier in feed.suppliers or any(supplier in delivery.source_key for delivery in known)


def _renamed(context: CheckContext) -> Iterator[tuple[str, str, str]]:
    """A supplier whose newest file has gone while another has it now: both names, and the file."""
    group = context.group
    gone = {delivery for delivery, entry in group.ledger.last_seen().items() if entry["kind"] == "removed"}
    there = {
        (delivery.sha256, delivery.file.rpartition("/")[2]): delivery.supplier
        for delivery in group.loaded
        if delivery.rows and delivery.delivery not in gone
    }
    for old, known in group.by_supplier.items():
        last = known[-1]
        new = there.get((last.sha256, last.file.rpartition("/")[2]))
        last_versions = {delivery.path: delivery.delivery for delivery in known}
        if old and new and new != old and gone.issuperset(last_versions.values()):
            yield old, new, last.file


def _find(context: CheckContext) -> Iterator[Found]:
    group, feed = context.group, context.group.feed
    if not feed.has_suppliers:
        return
    command = f"appendload status {group.name}"
    for supplier, known in group.by_supplier.items():
        loaded = [delivery for delivery in known if delivery.status == "loaded" and delivery.rows]
        if supplier and loaded and not _has_a_source(feed, supplier, known):
            message = (
                f"it has {counted(len(loaded), 'loaded file')}, such as {loaded[-1].file}, and no source. "
                f"If they are another supplier's, give that one formerly = {shown(supplier)}."
            )
            yield Found(
                supplier, "no source", message, command, tuple(delivery.delivery for delivery in group.deliveries)
            )

    for old, new, file in _renamed(context):
        message = (
            f"its files have gone, and {shown(new)} has the same bytes as {file}, so those rows count twice. "
            f"If its folder was renamed, give {shown(new)} formerly = {shown(old)}."
        )
        yield Found(
            old, f"now {new}", message, command, tuple(delivery.delivery for delivery in group.by_supplier[new])
        )

    if silent := [name for name in group.steps.named_suppliers if name not in group.by_supplier]:
        unnamed = {
            str(name).lower(): name for name in copies_by_supplier(group.ledger, feed) if name not in feed.suppliers
        }
        for name in silent:
            for alike in difflib.get_close_matches(name.lower(), unnamed, n=1, cutoff=0.9):
                message = (
                    f"it has no file, and those of {shown(unnamed[alike])} are read without its settings. "
                    "If they are one supplier, correct the name in the config and reprocess."
                )
                yield Found(name, alike, message, command, tuple(delivery.delivery for delivery in group.deliveries))


FINDING = LedgerFinding("supplier", _find, Harm.WRONG, None, in_runs=True)
