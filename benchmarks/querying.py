"""Queries on `F` against the same on one deduplicated Parquet file."""

from datetime import timedelta
from functools import partial

import appendload as api
from benchmarks.measuring import appendload, medians, table
from benchmarks.workload import FIRST_DAY, RULES


def _queries(files):
    middle, last = FIRST_DAY + timedelta(files // 2), FIRST_DAY + timedelta(files - 1)
    totals = "select store_id, sum(units), sum(revenue) from {} WHERE group by store_id order by store_id"
    key = "select units, revenue from {} where store_id = 42 and sku = 'SKU-00042' and sale_date = "
    week = "where sale_date between date '{0}' - 6 and date '{0}'"
    return {
        "aggregate": totals.replace("WHERE", ""),
        "old key": f"{key} '{middle}'",
        "new key": f"{key} '{last}'",
        "old week": totals.replace("WHERE", week.format(middle)),
        "new week": totals.replace("WHERE", week.format(last)),
    }


def _ratios(bench, project, rounds):
    """The flat file is sorted by date, which is the best case for its filters."""
    db, flat = api.connect(project), bench.folder / "flat.parquet"
    rows = "select columns('^[a-z]') from sales_as_of('9999-01-01') order by sale_date, store_id, sku"
    db.execute(f"copy ({rows}) to '{flat}' (compression zstd); create view flat as from '{flat}'")

    def answer(query):
        return db.execute(query).fetchall()

    found = {}
    for name, query in _queries(bench.files).items():
        assert answer(query.format("sales")) == answer(query.format("flat")), name
        ours, theirs = medians([partial(answer, query.format(view)) for view in ("sales", "flat")], rounds)
        found[name] = (ours, theirs)
    return found


def queries(bench):
    rows, costs = [], []

    def measure(mode, state, project, rounds):
        found = _ratios(bench, project, rounds)
        bench.figures[f"query {mode} {state}"] = found["aggregate"][0] / found["aggregate"][1]
        rows.append([mode, state, *(f"{a * 1000:,.1f} ms, {a / b:.2f}x" for a, b in found.values())])

    for mode in RULES:
        project = bench.project("queried", mode)
        load = appendload(project, "run", "--no-compact")
        measure(mode, "no checkpoint", project, 1 if mode == "upsert" else 5)
        first = appendload(project, "compact", "--no-history")
        measure(mode, "compacted", project, 41)
        [connect] = medians([partial(api.connect, project)], 5)
        bench.deliver_one_more(project)
        measure(mode, "one more file", project, 41)
        taken = (load.seconds, first.seconds, appendload(project, "compact", "--no-history").seconds, connect)
        costs.append([mode, *(f"{one:.2f} s" for one in taken)])
    table("Queries (time, and ratio to flat)", ["Mode", "State", *_queries(bench.files)], rows)
    table("Beside them", ["Mode", "run --no-compact", "first compact", "next compact", "connect()"], costs)
