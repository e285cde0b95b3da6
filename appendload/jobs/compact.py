"""Brings a feed's caches up to date: its checkpoint, and the pack of its ledger."""

from typing import Any

from appendload.config import Config
from appendload.ledger import Ledger
from appendload.ledger.log import WORTH_A_PACK
from appendload.ledger.pack import packs, write_pack
from appendload.query import Session, compaction

UNPACKED = 64  # Entries outside the pack at which an ordinary run packs again.
_MEMORY_IN_A_RUN = "500MB"


def compact(config: Config, ledger: Ledger, only_if_it_pays: bool = False) -> dict[str, Any]:
    session = Session(config, ledger.lake)
    entries, derived = ledger.named_entries(), ledger.derived
    if len(entries) > WORTH_A_PACK and len(entries) - ledger.packed >= (UNPACKED if only_if_it_pays else 1):
        write_pack(derived, entries)
    with session.db, session.errors(own=False):
        if only_if_it_pays:
            session.db.execute(f"set memory_limit = '{_MEMORY_IN_A_RUN}'")
        views = session.feed(ledger.feed_name, ledger)
        built = (compaction.pays if only_if_it_pays else compaction.is_behind)(views)
        now = compaction.build(views) if built else views.checkpoint
    ledger.lake.sweep_scratch()
    in_use = [*packs(derived)[:1], *((now.key, now.winners, now.spans) if now else ())]
    return {
        "feed": ledger.feed_name,
        "built": built,
        "loads": len(now.loads) if now else 0,
        "rows": now.rows if now else 0,
        "entries": len(entries),
        "removed": derived.sweep(filter(None, in_use)),
    }
