"""Brings a feed's caches up to date: its checkpoint, and the pack of its ledger."""

import logging

from appendload.checkpoint.build import build, is_behind, is_worth_building
from appendload.config import Config
from appendload.ledger import Ledger
from appendload.ledger.ledger import WORTH_A_PACK
from appendload.ledger.pack import packs, write_pack
from appendload.query import Session
from appendload.results import Compaction

log = logging.getLogger(__name__)

UNPACKED = 64  # Entries outside the pack at which an ordinary run packs again.
_MEMORY_IN_A_RUN = "500MB"


def compact(config: Config, ledger: Ledger, only_if_it_pays: bool = False) -> Compaction:
    entries, cache = ledger.named_entries(), ledger.cache
    if len(entries) > WORTH_A_PACK and len(entries) - ledger.packed >= (UNPACKED if only_if_it_pays else 1):
        write_pack(cache, entries)
    memory_limit = _MEMORY_IN_A_RUN if only_if_it_pays else None
    with Session(config, ledger.lake, ledgers=[ledger], memory_limit=memory_limit) as session, session.errors():
        feed = session.feed(ledger.feed_name).checkpointed
        built = is_worth_building(feed) if only_if_it_pays else is_behind(feed)
        checkpoint = build(feed) if built else feed.checkpoint
    if built and checkpoint:
        log.info("%s: wrote %s", ledger.feed_name, checkpoint.key)
    ledger.lake.sweep_scratch()
    in_use = [*packs(cache)[:1], *([checkpoint.key, *checkpoint.objects] if checkpoint else [])]
    return Compaction(
        feed=ledger.feed_name,
        built=built,
        loads=len(checkpoint.manifest.loads) if checkpoint else 0,
        rows=checkpoint.manifest.rows if checkpoint else 0,
        entries=len(entries),
        removed=cache.sweep(in_use),
    )
