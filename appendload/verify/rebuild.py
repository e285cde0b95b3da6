"""Replays the raw copies in shuffled order into a scratch lake, which must then give the same views."""

import random

from appendload.config import Config
from appendload.ledger import Entry, Ledger, deliveries
from appendload.ledger.entries import encode
from appendload.parallel import cores, each
from appendload.query import Session
from appendload.results import Fingerprint, RebuiltView
from appendload.rule import name
from appendload.rule.engine import fingerprint
from appendload.store import Lake
from appendload.store.folder import FolderStore
from appendload.verify.replay import replayer


def rebuilt_fingerprints(config: Config, ledger: Ledger) -> list[RebuiltView]:
    """Each delivery is read under the contract that serves it. Failures and retractions are taken as recorded."""
    feed_name, replay = ledger.feed_name, replayer(config, ledger)
    entries = list(ledger.named_entries().items())
    serving = {(one.delivery, one.contract, one.data) for one in deliveries(ledger, config.feed(feed_name))}
    random.shuffle(entries)
    with ledger.lake.scratch(beside_lake=False) as folder:
        copy = Lake(FolderStore(folder))

        def write(named: tuple[str, Entry]) -> None:
            entry_name, entry = named
            if entry["kind"] == "load":
                if (entry["delivery"], entry["contract"], entry["data"]) not in serving:
                    return
                with copy.scratch() as scratch:
                    data, _ = replay(entry, scratch)
                    assert data
                    entry = {**entry, "data": copy.put(entry["data"].rpartition("-")[0], ".parquet", data)}
            copy.store.create(ledger.folder + entry_name, encode(entry))

        list(each(write, entries, cores()))
        with Session(config, ledger.lake, ledgers=[ledger]) as original, Session(config, copy) as rebuilt:
            return [
                RebuiltView(view=view, lake=_fingerprint(original, view), rebuilt=_fingerprint(rebuilt, view))
                for view in (feed_name, f"{feed_name}_history")
            ]


def _fingerprint(session: Session, view: str) -> Fingerprint:
    query = f"from {name(view)}"
    with session.ready_for(query) as db:
        rows, digest = fingerprint(db, query)
    return Fingerprint(rows=rows, fingerprint=digest)
