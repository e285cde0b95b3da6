"""Replays the raw copies in shuffled order into a scratch lake, which must then give the same views."""

import random
from typing import Any

from appendload.config import Config
from appendload.ledger import Entry, Ledger, deliveries
from appendload.ledger.entries import encode
from appendload.parallel import cores, each
from appendload.query import Session
from appendload.query.fingerprints import fingerprint
from appendload.rule import name
from appendload.store import Lake
from appendload.store.folder import FolderStore
from appendload.verify.replay import replayer


def rebuilt_fingerprints(config: Config, ledger: Ledger) -> list[dict[str, Any]]:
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
                    entry = entry | {"data": copy.put(entry["data"].rpartition("-")[0], ".parquet", data)}
            copy.store.create(ledger.folder + entry_name, encode(entry))

        list(each(write, entries, cores()))
        ours, theirs = Session(config, ledger.lake), Session(config, copy)
        ours.feed(feed_name, ledger)
        with ours.db, theirs.db:
            views = (feed_name, f"{feed_name}_history")
            return [{"view": view, "lake": _of(ours, view), "rebuilt": _of(theirs, view)} for view in views]


def _of(session: Session, view: str) -> dict[str, Any]:
    with session.ready_for(view) as db:
        rows, digest = fingerprint(db, f"from {name(view)}")
    return {"rows": rows, "fingerprint": digest}
