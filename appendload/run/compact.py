"""Brings a feed's caches up to date: its checkpoint, its stored past, and the pack of its ledger."""

import logging
import warnings

from appendload.config import Config
from appendload.errors import DataError, StoreError
from appendload.ledger import Ledger
from appendload.query import Group, Session
from appendload.query.checkpoints.build import build, is_behind, is_worth_building
from appendload.query.checkpoints.find import best_checkpoint
from appendload.query.checkpoints.past import (
    StoredPast,
    build_past,
    is_past_worth_renewing,
    past_is_behind,
    stored_past,
)
from appendload.query.whole_checkpoints import note_whole_checkpoints
from appendload.results import Compaction

log = logging.getLogger(__name__)


def compact(config: Config, ledger: Ledger, with_history: bool = False) -> Compaction:
    with Session(config, ledger.lake, ledgers=[ledger]) as session:
        done = compact_in(session, ledger, only_if_it_pays=False, with_history=with_history)
    ledger.memo.save()
    return done


def compact_in(session: Session, ledger: Ledger, only_if_it_pays: bool, with_history: bool = False) -> Compaction:
    cache, queries = ledger.cache, session.feed(ledger.feed_name)
    ledger.log.tidy(always_pack=not only_if_it_pays)
    checkpoints, built, is_whole = [], False, True
    with session.errors():
        for group in queries.groups:
            if is_worth_building(group) if only_if_it_pays else is_behind(group):
                checkpoints.append(build(group))
                built = True
                log.info("%s: wrote %s", ledger.feed_name, checkpoints[-1].key)
            elif checkpoint := best_checkpoint(group):
                checkpoints.append(checkpoint)
                is_whole = is_whole and not is_behind(group)
            else:
                is_whole = False
        if is_whole and ledger.number:
            note_whole_checkpoints(queries, checkpoints)
    pasts = [_past_of(session, group, with_history) for group in queries.groups]
    ledger.lake.sweep_scratch()
    in_use = [
        *(pack.key for pack in ledger.log.packs),
        *(key for checkpoint in checkpoints for key in (checkpoint.key, *checkpoint.objects)),
    ]
    in_use += [key for past in pasts if past for key in past.keys]
    return Compaction(
        feed=ledger.feed_name,
        built=built,
        loads=sum(len(checkpoint.manifest.loads) for checkpoint in checkpoints),
        rows=sum(checkpoint.manifest.rows for checkpoint in checkpoints),
        history=all(past and past.is_whole for past in pasts),
        entries=len(queries.entries),
        removed=cache.sweep(in_use),
    )


def _past_of(session: Session, group: Group, build_it: bool) -> StoredPast | None:
    """It needs every load, and far more room than a checkpoint. Without those, the checkpoint is still worth having."""
    with session.errors():
        if not (past_is_behind(group) if build_it else is_past_worth_renewing(group)):
            return stored_past(group)
    try:
        with session.errors():
            return build_past(group)
    except (StoreError, DataError) as error:
        warnings.warn(
            f"{group.name}: its history was not stored, so the past stays slow to query: {error}", stacklevel=2
        )
        return stored_past(group)
