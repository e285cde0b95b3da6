"""Erasing from the reference workload, and letting its past expire."""

import shutil
from datetime import timedelta

import appendload as api
from benchmarks import workload
from benchmarks.measuring import appendload, table


def erasing(bench):
    """A day is in 14 files."""
    project = bench.project("ours")
    load = appendload(project, "run")
    copy = shutil.copytree(project, bench.empty("copy"))
    day = workload.FIRST_DAY.replace(day=20)
    listed = (f"{number // 100 + 1},SKU-{number % 100:05},{day}\n" for number in range(1000))
    (copy / "requests.csv").write_text("store_id,sku,sale_date\n" + "".join(listed))
    one = ["store_id=7", "sku=SKU-00007", f"sale_date={day}"]
    costs = {
        f"Loading all {bench.files} files": load,
        "One request, in 14 files": appendload(project, "erase", "sales", *one, "--reason", "test"),
        "1,000 requests, in 14 files": appendload(
            copy, "erase", "sales", "--from", copy / "requests.csv", "--reason", "test"
        ),
    }
    for lake, gone in ((project, 1), (copy, 1000)):
        [(left,)] = api.connect(lake).sql(f"select count(*) from sales_versions where sale_date = '{day}'").fetchall()
        assert left == 14 * (10_000 - gone)
    rows = [[name, f"{cost.seconds:.1f}", f"{cost.peak_mb:,.0f}"] for name, cost in costs.items()]
    table("Erasing", ["Work", "Seconds", "Peak MB"], rows)
    bench.empty("copy")


def _megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def expiring(bench):
    project, keep = bench.project("ours"), '[feeds.sales.keep]\nraw = "30d"\nhistory = "30d"\n'
    (project / "appendload.toml").write_text((project / "appendload.toml").read_text() + keep)
    appendload(project, "run")
    digest = "select count(*), sum(hash(store_id, sku, sale_date, units, revenue)) from sales"
    before, rows = _megabytes(project / "lake"), api.connect(project).sql(digest).fetchall()
    cost = appendload(project, "expire", "--at", workload.FIRST_DAY + timedelta(bench.files - 1))
    after = _megabytes(project / "lake")
    assert api.connect(project).sql(digest).fetchall() == rows
    row = [f"{before:,.0f}", f"{after:,.0f}", f"{1 - after / before:.0%}", f"{cost.seconds:.1f}"]
    table("Keeping 30 days", ["MB before", "MB after", "Freed", "Seconds"], [row])
