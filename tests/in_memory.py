"""The model's deliveries as a ledger and rows in DuckDB, with no supplier files and no loading."""

import tomllib
from functools import cache
from pathlib import Path

import pyarrow as pa
from histories import columns_for, settings_for
from site_ import day

from appendload import hashes, times
from appendload.config import Feed
from appendload.ledger import Ledger
from appendload.ledger.statuses import read_states, table_name
from appendload.load.parquet import data_schema
from appendload.rule.engine import parquet_file, text_list
from appendload.store import Lake
from appendload.store.folder import FolderStore


@cache
def feed_for(rule):
    return Feed.model_validate(tomllib.loads(f'source = "in"\n{settings_for(rule)}[columns]\n{columns_for(rule)}'))


def ledger_and_rows(model, feed):
    entries, rows, timing = [], [], feed.contract.timing
    for one in model.deliveries:
        file, when, delivery = one.file, day(model.time(one.file)), hashes.of_value(one.seen)
        common = {"delivery": delivery, "timing": timing, "received_at": times.iso(when)}
        copied = {"file": file.name, "modified_at": times.iso(day(file.modified)), "sequence": one.seen}
        entries.append(common | copied | {"kind": "delivery", "sha256": file.text})
        entries += [common | {"kind": kind, "number": number} for number, kind in enumerate(one.retractions, 1)]
        if one.outcome:
            contract = feed_for(one.loaded_under or model.rule).contract.hash
            counts = {"number": 1, "rows": len(file.rows), "rejected_rows": file.bad, "parts": 1}
            entries.append(common | counts | {"kind": one.outcome, "contract": contract, "data": delivery + contract})
        for number, row in enumerate(file.rows, 1) if one.outcome == "load" else ():
            rows.append(
                row._asdict() | {"_received_at": when, "_file": file.name, "_row": number, "_delivery": delivery}
            )
    for name in model.listed if model.rule.by_path else ():
        entries.append(
            {"kind": "batch", "timing": timing, "received_at": times.iso(day(int(name[7]))), "paths": [name]}
        )
    return entries, pa.Table.from_pylist(rows, data_schema(feed.contract))


class FeedInMemory:
    """Stands in for `LoadedFeed`. Checkpoints are real files, in `folder`."""

    def __init__(self, db, model, folder=None):
        self.db, self.feed = db, feed_for(model.rule)
        self.ledger = folder and Ledger(Lake(FolderStore(Path(folder))), "f")
        entries, rows = ledger_and_rows(model, self.feed)
        db.register("stored", rows)
        db.execute("create or replace table _rows as from stored")
        self.state = read_states(db, "f", self.feed, entries, "main")[0]
        self.loaded = [one for one in self.state.deliveries if one.status == "loaded"]

    def table(self, step):
        return table_name("main", "f", step)

    def rows_of(self, deliveries, fetch_now=False):
        return f"select * from _rows where _delivery in {text_list([one.delivery for one in deliveries if one.data])}"

    def hold_cached(self, key):
        return self.ledger.lake.store.url + key

    def checkpoint_rows(self, key):
        return f"select * from {parquet_file(self.hold_cached(key))}"
