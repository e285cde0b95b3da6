"""Replays the raw copies in shuffled order into a scratch lake, which must then give the same views."""

import random
from pathlib import Path

from appendload.config import Config
from appendload.ledger import Entry, Ledger, deliveries
from appendload.ledger.entries import LoadEntry
from appendload.load.delivery import READER
from appendload.parallel import cores, each
from appendload.query import Session
from appendload.results import Fingerprint, ReadDifferently, Rebuild, RebuiltView
from appendload.rule import name, scratch_cursor
from appendload.rule.engine import fingerprint, parquet_file
from appendload.store import Archived, Lake
from appendload.store.folder import FolderStore
from appendload.verify.replay import OtherRows, replayer


def rebuild(config: Config, ledger: Ledger) -> Rebuild:
    """Each delivery is read under the contract that serves it.

    Failures, retractions and what has expired or is archived are taken as recorded.
    """
    feed_name, replay = ledger.feed_name, replayer(config, ledger)
    entries = [named for named in zip(ledger.names, ledger.entries(), strict=True) if named[1]["kind"] != "rewrite"]
    serving = {
        (delivery.delivery, delivery.contract, delivery.data) for delivery in deliveries(ledger, config.feed(feed_name))
    }
    read_differently: list[ReadDifferently] = []
    random.shuffle(entries)

    def read_again(load: LoadEntry, scratch: Path) -> Path:
        """Where today's reader gives another number of rows, the stored ones stand in."""
        if load.get("expired") or not ledger.delivery(load["delivery"])["raw"]:
            return ledger.lake.fetch(load["data"], scratch)
        try:
            data = replay(load, scratch)["data"]
            is_same = load.get("reader") == READER or _same_rows(data, ledger.lake.fetch(load["data"], scratch))
            difference = "" if is_same else "it gives as many rows, with other values."
        except Archived:
            return ledger.lake.fetch(load["data"], scratch)
        except OtherRows as other:
            data, difference = ledger.lake.fetch(load["data"], scratch), other.difference
            if load.get("reader") == READER:
                raise
        if difference:
            file = ledger.delivery(load["delivery"])["file"]
            read_differently.append(ReadDifferently(file=file, delivery=load["delivery"], difference=difference))
        return data

    with ledger.lake.scratch(beside_lake=False) as folder:
        copy = Lake(FolderStore(folder))

        def store(named: tuple[str, Entry]) -> tuple[str, Entry]:
            entry_name, entry = named
            if entry["kind"] == "load" and (entry["delivery"], entry["contract"], entry["data"]) in serving:
                with copy.scratch() as scratch:
                    data = copy.put(entry["data"].rpartition("-")[0], ".parquet", read_again(entry, scratch))
                    entry = {**entry, "data": data}
                    if spans := entry.get("spans"):
                        copy.store.upload(spans, ledger.lake.fetch(spans, scratch))
            return entry_name, entry

        again = Ledger(copy, feed_name, dict(each(store, entries, cores())))
        with (
            Session(config, ledger.lake, ledgers=[ledger]) as original,
            Session(config, copy, ledgers=[again]) as rebuilt,
        ):
            views = [
                RebuiltView(view=view, lake=_fingerprint(original, view), rebuilt=_fingerprint(rebuilt, view))
                for view in (feed_name, f"{feed_name}_history")
            ]
    read_differently.sort(key=lambda delivery: (delivery["file"], delivery["delivery"]))
    return Rebuild(error=None, views=views, read_differently=read_differently)


def _same_rows(one: Path, other: Path) -> bool:
    with scratch_cursor() as db:
        return fingerprint(db, f"from {parquet_file(one)}") == fingerprint(db, f"from {parquet_file(other)}")


def _fingerprint(session: Session, view: str) -> Fingerprint:
    query = f"from {name(view)}"
    with session.ready_for(query) as db:
        rows, digest = fingerprint(db, query)
    return Fingerprint(rows=rows, fingerprint=digest)
