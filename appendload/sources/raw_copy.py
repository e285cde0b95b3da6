"""Stores fetched bytes in `raw/`, and records the delivery."""

import re
from datetime import datetime
from pathlib import Path
from typing import Protocol

from appendload import times
from appendload.config import Contract
from appendload.ledger import DeliveryEntry, Ledger
from appendload.ledger.entries import ArchivedEntry, name_of
from appendload.ledger.erasures import ERASED_COPY
from appendload.sources.base import Fetched, SourceFile


class Checked(Protocol):
    """What a feed's erasures have left of a file. `redact/` makes it."""

    @property
    def path(self) -> Path | None: ...
    @property
    def erasures(self) -> int: ...
    @property
    def is_rewritten(self) -> bool: ...


def raw_name(feed_folder: str, file: str, modified: datetime, delivery: str) -> tuple[str, str]:
    """A stem and an extension that are safe in any store, whatever the supplier called the file."""
    parts = [re.sub(r"^\.+|\.+$|\.\.+|[^A-Za-z0-9._-]", "_", part[:80]) or "_" for part in file.split("/")]
    while len("/".join(parts)) > 400:
        del parts[0]
    extension = re.search(r"(\.[A-Za-z][A-Za-z0-9]{0,7}){0,2}$", parts[-1])
    stem = f"{feed_folder}/raw/{'/'.join(parts)}/{modified.strftime('%Y%m%dT%H%M%SZ')}-{delivery}"
    return stem, extension[0] if extension else ""


def record_copy(ledger: Ledger, contract: Contract, fetched: Fetched, checked: Checked | None = None) -> DeliveryEntry:
    """Store the bytes. Returns the entry, which waits for the ledger's next commit."""
    facts = fetched.facts
    stem, extension = raw_name(ledger.feed_folder, facts["file"], fetched.modified, facts["delivery"])
    received_at = contract.time_of(facts["source_key"], facts["file"], fetched.modified)
    if checked and not checked.path:
        raw = ""
    elif checked and checked.path and checked.is_rewritten:
        raw = ledger.lake.put(stem, ERASED_COPY, checked.path)
    else:
        raw = ledger.lake.put(stem, extension, fetched.path, fetched.sha256)
    entry: DeliveryEntry = {
        "kind": "delivery",
        **facts,  # type: ignore[typeddict-item]  # mypy wants the optional keys of an entry in `facts` too.
        "modified_at": times.iso(fetched.modified),
        "received_at": times.iso(received_at) if received_at else None,
        "timing": contract.timing,
        "size": fetched.path.stat().st_size,
        "sha256": fetched.sha256,
        "raw": raw,
    }
    if checked and checked.erasures:
        entry["erasures"] = checked.erasures
    ledger.add(name_of(facts["delivery"], "delivery"), entry)
    return entry


def record_archived(ledger: Ledger, wanted: SourceFile, command: str) -> None:
    """It stands until the file is copied, which each run tries."""
    entry = ArchivedEntry(
        kind="archived",
        delivery=wanted.delivery,
        file=wanted.file,
        source_key=wanted.source_key,
        modified_at=times.iso(wanted.modified),
        is_latest=wanted.is_latest,
        command=command,
        of_supplier=wanted.supplier,
    )
    ledger.append(name_of(wanted.delivery, "archived"), entry)
