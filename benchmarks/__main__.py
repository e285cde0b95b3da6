"""Generates the workload, runs the benchmarks, and prints the tables of `docs/performance.md`."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import (
    chart,
    databases,
    downstream,
    erasing,
    history,
    loading,
    long_ledger,
    many_feeds,
    memory,
    open_tables,
    past,
    querying,
    scaling,
    suppliers,
    untidy,
)
from benchmarks.measuring import Bench
from tests.support.servers import go_offline

USUAL = [loading.load, querying.queries, loading.small_files]
LONG = [loading.tenfold, loading.big_file, history.long_history, databases.database]
LONG += [downstream.aggregates, downstream.serving, scaling.workers, scaling.racing]
LONG += [suppliers.suppliers, suppliers.findings]
LONG += [open_tables.publishing, open_tables.publishing_tenfold, erasing.erasing, erasing.expiring]
LONG += [
    untidy.untidy,
    untidy.workbooks,
    long_ledger.requests,
    long_ledger.million,
    long_ledger.unpruned,
    past.after_a_load,
    memory.limit,
    open_tables.many_publishes,
    past.past,
    past.one_key,
    past.timestamp_window,
    memory.memory,
]
LONG += [many_feeds.many_feeds, many_feeds.cold_cache]
SECTIONS = {section.__name__: section for section in USUAL + LONG}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sections", nargs="*", help=f"all, or some of {', '.join(SECTIONS)} (default: the first three)")
parser.add_argument("--work", type=Path, help="a folder in which to keep the workload between runs")
parser.add_argument("--files", type=int, default=90, help="daily files; the other sizes follow it")
parser.add_argument("--rounds", type=int, default=5)
parser.add_argument("--chart", type=Path, help="draw the results of load and queries into this PNG")
asked = parser.parse_args()
if unknown := set(asked.sections) - {"all", *SECTIONS}:
    parser.error(f"there is no section {min(unknown)}")

go_offline()
with (
    tempfile.TemporaryDirectory() as spare,
    Bench((asked.work or Path(spare)).absolute(), asked.files, asked.rounds) as bench,
):
    for section in SECTIONS.values() if "all" in asked.sections else [*map(SECTIONS.get, asked.sections)] or USUAL:
        section(bench)
    if asked.chart:
        chart.draw(bench.figures, asked.chart)
