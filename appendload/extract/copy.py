"""Copies one file into `raw/` and records the delivery."""

import re
from datetime import datetime
from pathlib import Path

from appendload import times
from appendload.config import Feed
from appendload.extract.listing import Offer
from appendload.ledger import Entry, Ledger
from appendload.ledger.entries import name_of
from appendload.store import Changed, Denied, Missing, Store


class NotCopied(Exception):
    """No fault: the file is passed over with a warning."""


def raw_name(feed_name: str, file: str, modified: datetime, delivery: str) -> tuple[str, str]:
    """A stem and an extension that are safe in any store, whatever the supplier called the file."""
    parts = [re.sub(r"^\.+|\.+$|\.\.+|[^A-Za-z0-9._-]", "_", part[:80]) or "_" for part in file.split("/")]
    while len("/".join(parts)) > 400:
        del parts[0]
    extension = re.search(r"(\.[A-Za-z][A-Za-z0-9]{0,7}){0,2}$", parts[-1])
    stem = f"{feed_name}/raw/{'/'.join(parts)}/{modified.strftime('%Y%m%dT%H%M%SZ')}-{delivery}"
    return stem, extension[0] if extension else ""


def record_copy(ledger: Ledger, feed: Feed, copy: Path, sha256: str, modified: datetime, facts: Entry) -> Entry:
    """Store the bytes, then the entry. Returns the entry that stands, which may be a racer's."""
    stem, extension = raw_name(ledger.feed_name, facts["file"], modified, facts["delivery"])
    received_at = feed.contract.time_of(facts["source_key"], facts["file"], modified)
    entry = {
        "kind": "delivery",
        **facts,
        "modified_at": times.iso(modified),
        "received_at": received_at and times.iso(received_at),
        "timing": feed.contract.timing,
        "size": copy.stat().st_size,
        "sha256": sha256,
        "raw": ledger.lake.put(stem, extension, copy, sha256),
    }
    return ledger.append(name_of(facts["delivery"], "delivery"), entry)[0]


def copy_file(ledger: Ledger, feed: Feed, source: Store, offer: Offer, target: Path) -> Entry:
    """Copy by way of `target`, which afterwards holds the bytes that the entry names, or is gone."""
    try:
        sha256 = source.download(offer.listed, target)
    except (Changed, Missing):
        raise NotCopied("it changed or vanished after it was listed, so it is left for the next run.") from None
    except Denied as error:
        if offer.listed.latest:
            raise
        raise NotCopied(f"an overwritten version was left out. {error}") from None
    facts = {
        "delivery": offer.delivery,
        "file": offer.file,
        "source_key": offer.source_key,
        "sequence": offer.sequence,
        "etag": offer.listed.etag,
        "version": offer.listed.version,
    }
    entry = record_copy(ledger, feed, target, sha256, offer.listed.modified, facts)
    if entry["sha256"] != sha256:
        target.unlink()
    return entry
