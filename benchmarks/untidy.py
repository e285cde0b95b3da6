"""The CPU time of a whole run on untidy files, against a clean CSV of the same rows."""

import statistics

import duckdb
import openpyxl

import appendload as api
from benchmarks.measuring import appendload, table
from benchmarks.workload import write

_CONFIG = """
[feeds.f]
source = "{}"
key = ["id"]
max_bad_rows = 1000
columns = {{ id = "int", seen = "timestamp", units = "int", amount = "decimal(12,2)", note = "string" }}
"""
_ROWS = """
select n as id, timestamp '2026-01-01' + to_seconds(hash(n) % 5000000) as seen, (hash(n + 1) % 500)::int as units,
    (hash(n + 2) % 1000000 / 100)::decimal(12, 2) as amount, 'note ' || hash(n + 3) % 5000 as note
from range({}) as numbers(n)"""
_GROUPED = "format('{:,.2f}', amount::double)"
# What each file has in place of the clean values, and how it is written.
_UNTIDY = {
    "Clean CSV": ("id as id", "csv", ""),
    "One `N/A` in 10,000 cells": ("if(id % 10000 = 7, 'N/A', amount::varchar) as amount", "csv", ""),
    "One rejected row in 10,000": ("if(id % 10000 = 7, '1.23456', amount::varchar) as amount", "csv", ""),
    "`1.234,50` and `31.01.2026 10:00:00`": (
        f"translate({_GROUPED}, ',.', '.,') as amount, strftime(seen, '%d.%m.%Y %H:%M:%S') as seen",
        "csv",
        "(delimiter ';')",
    ),
    "`$1,234.50` and `01/31/2026 10:00:00 AM`": (
        f"'$' || {_GROUPED} as amount, strftime(seen, '%m/%d/%Y %I:%M:%S %p') as seen",
        "csv",
        "",
    ),
    "JSON Lines": ("id as id", "jsonl", "(format json)"),
}


def _workbook(path, query, write_only=False):
    if not path.exists():
        book, rows = openpyxl.Workbook(write_only), duckdb.sql(query)
        sheet = book.create_sheet() if write_only else book.active
        for row in (rows.columns, *rows.fetchall()):
            sheet.append(row)
        book.save(path)
    return path


def _compare(bench, files):
    """The first file is the clean one."""
    taken, answers = {label: [] for label in files}, set()
    for _ in range(bench.rounds):
        for label, path in files.items():
            project = bench.configured("untidy-lake", _CONFIG.format(path))
            taken[label].append(appendload(project, "run").cpu_seconds)
            total = "select sum(hash(id, seen, units, amount, note)) as n from f where id % 10000 <> 7"
            answers.add(api.Project(project).sql(total)["n"][0].as_py())
    assert len(answers) == 1
    middles = [statistics.median(found) for found in taken.values()]
    return [[label, f"{one:.2f}", f"{one / middles[0]:.2f}"] for label, one in zip(files, middles, strict=True)]


def untidy(bench):
    folder, million = bench.folder / "untidy", _ROWS.format(1_000_000)
    files = {
        label: write(folder / f"{number}.{extension}", f"select * replace ({changes}) from ({million})", options)
        for number, (label, (changes, extension, options)) in enumerate(_UNTIDY.items())
    }
    table("Untidy files", ["File", "CPU seconds", "x clean"], _compare(bench, files))


def workbooks(bench):
    folder, rows = bench.folder / "untidy", _ROWS.format(100_000)
    files = {
        "Clean CSV of 100,000 rows": write(folder / "a.csv", rows),
        "xlsx": _workbook(folder / "a.xlsx", rows),
        "xlsx from openpyxl's write-only mode": _workbook(folder / "b.xlsx", rows, write_only=True),
    }
    table("Workbooks", ["File", "CPU seconds", "x clean"], _compare(bench, files))
