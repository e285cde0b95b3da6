"""Brings a feed's caches up to date: its checkpoint, and the pack of its ledger."""

import logging

from appendload.checkpoint.build import build, is_behind, is_worth_building
from appendload.config import Config
from appendload.ledger import Ledger
from appendload.ledger.ledger import WORTH_A_PACK
from appendload.ledger.pack import UNPACKED, packs, write_pack
from appendload.query import Session
from appendload.results import Compaction

log = logging.getLogger(__name__)

_MEMORY_IN_A_RUN = "500MB"


def run_session(config: Config, ledger: Ledger) -> Session:
    """For the work at the end of a run, which must not take much memory from other runs."""
    return Session(config, ledger.lake, ledgers=[ledger], memory_limit=_MEMORY_IN_A_RUN)


def compact(config: Config, ledger: Ledger) -> Compaction:
    with Session(config, ledger.lake, ledgers=[ledger]) as session:
        return compact_in(session, ledger, only_if_it_pays=False)


def compact_in(session: Session, ledger: Ledger, only_if_it_pays: bool) -> Compaction:
    entries, cache = ledger.named_entries(), ledger.cache
    if len(entries) > WORTH_A_PACK and len(entries) - ledger.packed >= (UNPACKED if only_if_it_pays else 1):
        write_pack(cache, entries)
    checkpoints, built = [], False
    with session.errors():
        for feed in (group.checkpointed for group in session.feed(ledger.feed_name).groups):
            if is_worth_building(feed) if only_if_it_pays else is_behind(feed):
                checkpoints.append(build(feed))
                built = True
                log.info("%s: wrote %s", ledger.feed_name, checkpoints[-1].key)
            elif feed.checkpoint:
                checkpoints.append(feed.checkpoint)
    ledger.lake.sweep_scratch()
    in_use = [*packs(cache)[:1], *(key for one in checkpoints for key in (one.key, *one.objects))]
    return Compaction(
        feed=ledger.feed_name,
        built=built,
        loads=sum(len(one.manifest.loads) for one in checkpoints),
        rows=sum(one.manifest.rows for one in checkpoints),
        entries=len(entries),
        removed=cache.sweep(in_use),
    )
