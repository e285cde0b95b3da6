"""The model's deliveries as a ledger and rows in DuckDB, with no supplier files and no loading."""

import tomllib
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa

from appendload import hashes, times
from appendload.config import Feed
from appendload.ledger import Ledger
from appendload.ledger.statuses import bind_ledger, table_name
from appendload.load.parquet import data_schema
from appendload.query import Group
from appendload.rule import groups_of
from appendload.rule.engine import parquet_file, text_list
from appendload.store import Lake
from appendload.store.folder import FolderStore
from support.model import Model, day_in
from support.model_config import config_for
from support.site import day


@cache
def _feed_from(config):
    return Feed.model_validate(tomllib.loads(config)["feeds"]["f"])


@cache
def _contract_for(rule):
    return _feed_from(config_for(Model(rule))).contract


def _iso(number):
    return number and times.iso(day(number))


def _id_of(one):
    return hashes.of_value(one.file.identity)


def _entries_about(supplier, one):
    file, timing = one.file, _contract_for(supplier.rule).timing
    about = {"delivery": _id_of(one)}
    timed = about | {"timing": timing, "received_at": _iso(supplier.time(file))}
    copied = {"source_key": f"in/{file.name}", "modified_at": _iso(file.modified), "sequence": one.seen}
    yield timed | copied | one.recorded._asdict() | {"kind": "delivery", "sha256": file.text}
    if one.outcome:
        contract = _contract_for(one.loaded_under or supplier.rule).hash
        counts = {"number": 1, "rows": len(file.rows), "rejected_rows": file.bad, "parts": one.parts}
        counts["sketch_rows"] = len(file.rows)
        yield timed | counts | {"kind": one.outcome, "contract": contract, "data": _id_of(one) + contract}
    for number, way in enumerate(one.retractions, 1):
        kind = {"kind": "retract", "replaced": True} if way == "replace" else {"kind": way}
        yield about | kind | {"number": number}
    for number, gone in enumerate(one.sightings, 1):
        facts = gone._asdict() | {"timing": timing, "beside_until": _iso(gone.beside_until)} if gone else {}
        yield about | facts | {"kind": "removed" if gone else "returned", "number": number}
    for number in one.restated_at:
        yield about | {"kind": "restated", "number": number}


def _batch_entries(model):
    """One that was written before the feed had suppliers has the paths of them all."""
    entries = {}
    for supplier in model.suppliers.values():
        for name, recorded in supplier.listed.items():
            facts = {"timing": _contract_for(supplier.rule).timing, "received_at": _iso(day_in(name))}
            empty = facts | {"kind": "batch", "supplier": recorded.supplier, "paths": [], "source_keys": []}
            entry = entries.setdefault((recorded.supplier, day_in(name)), empty)
            entry["paths"].append(recorded.file)
            entry["source_keys"].append(f"in/{name}")
    return list(entries.values())


def _ledger_and_rows(model, draw):
    """Both are shuffled, as their order must not matter."""
    entries, rows = _batch_entries(model), []
    for supplier in model.suppliers.values():
        for one in supplier.deliveries:
            entries += _entries_about(supplier, one)
            lineage = {"_received_at": day(supplier.time(one.file)), "_file": one.recorded.file}
            for number, row in enumerate(one.file.rows, 1) if one.outcome == "load" else ():
                rows.append(row._asdict() | lineage | {"_row": number, "_delivery": _id_of(one)})
    draw.shuffle(entries)
    draw.shuffle(rows)
    return entries, rows


class GroupInMemory(Group):
    """Its rows are in a table. Checkpoints are real files, in `folder`."""

    def __init__(self, db, steps, folder):
        ledger = folder and Ledger(Lake(FolderStore(Path(folder))), "f")
        super().__init__(db, SimpleNamespace(fetches_early=True), ledger, [], steps)

    def table(self, step):
        return table_name("main", self.steps.label, step)

    def rows_of(self, deliveries, fetch_now=False):
        return f"select * from _rows where _delivery in {text_list([one.delivery for one in deliveries if one.data])}"

    def removed_rows_of(self, deliveries):
        """Nothing is erased or expires here. `test_model_forgetting.py` does that to real lakes."""
        return "select * from _rows where false"

    def open_cached(self, key, only_in_part=False):
        return self.ledger.lake.store.url + key

    def checkpoint_rows(self, key):
        return f"select * from {parquet_file(self.open_cached(key))}"


def groups_in_memory(db, model, draw, folder=None):
    """One for each group of suppliers that share a rule."""
    feed = _feed_from(config_for(model))
    entries, rows = _ledger_and_rows(model, draw)
    schema = data_schema(feed.contract)
    db.register("stored", pa.Table.from_pylist(rows, pa.schema(field.with_nullable(True) for field in schema)))
    db.execute("create or replace table _rows as from stored")
    return [GroupInMemory(db, steps, folder) for steps in bind_ledger(db, groups_of("f", feed), entries, "main")]
