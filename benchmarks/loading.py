"""Loading the workload: appendload beside its peers, which must all come to the same answer."""

import shutil
import statistics

import appendload as api
from benchmarks import peers, workload
from benchmarks.measuring import appendload, process, table
from tests.support.servers import Bucket

LABELS = {
    "bare": "bare: pyarrow CSV to Parquet",
    "polars": "Polars CSV to Parquet",
    "ours": "appendload",
    "delta": "delta-rs MERGE",
    "duckdb_merge": "DuckDB MERGE",
    "dlt_merge": "dlt merge",
}


def fingerprint(db, rows):
    columns = "store_id, sku, sale_date::date, units, revenue::decimal(12, 2), returns, channel, note"
    return db.execute(f"select count(*), sum(hash({columns})) from ({rows})").fetchall()


def _compare(bench, title, inbox, names, quick):
    """`quick` loaders are run once a round, in turn, and give their median. The others are run once."""
    costs = {name: [] for name in names}
    for number in range(bench.rounds):
        for name in quick if number else names:
            if name == "ours":
                costs[name].append(appendload(bench.project(name, inbox=inbox), "run", "--no-compact"))
            else:
                costs[name].append(process("benchmarks.peers", name, inbox, bench.empty(name)))
    db = api.connect(bench.folder / "ours")
    expected = fingerprint(db, "from sales")
    for name in set(names) - {"ours"}:
        assert fingerprint(db, peers.current_rows(name, bench.folder / name, db)) == expected, name

    supplier = Bucket(bench.minio)
    for path in inbox.iterdir():
        supplier.put(path.name, path.read_bytes())
    project = bench.project("remote", source=supplier.at("*.csv"), lake=Bucket(bench.minio).at("lake"))
    costs["appendload, MinIO to MinIO"] = [appendload(project, "run", "--no-compact")]
    assert fingerprint(api.connect(project), "from sales") == expected

    rows, bare = [], statistics.median(cost.seconds for cost in costs["bare"])
    for name, found in costs.items():
        taken = sorted(cost.seconds for cost in found)
        middle, spread = statistics.median(taken), f" ({taken[0]:.1f} to {taken[-1]:.1f})" * (len(taken) > 1)
        rows.append(
            [LABELS.get(name, name), f"{middle:.1f}{spread}", f"{middle / bare:.2f}", f"{found[0].peak_mb:.0f}"]
        )
        bench.figures[f"{title} {name}"] = middle / bare
    table(f"{title}: {expected[0][0]:,} current rows from each", ["Loader", "Seconds", "x bare", "Peak MB"], rows)
    for name in names:
        bench.empty(name)


def load(bench):
    _compare(bench, "Load", bench.inbox, list(LABELS), ["bare", "polars", "ours", "delta"])


def small_files(bench):
    inbox = workload.write_small(bench.empty("small"), bench.files * 100 // 9)
    _compare(bench, "Small files", inbox, ["bare", "ours", "duckdb_merge"], ["bare", "ours", "duckdb_merge"])


def tenfold(bench):
    rows = []
    for files in (bench.files, bench.files * 10):
        for number in range(files):
            workload.write_day(bench.folder / "many", number)
        project = bench.project("ours", inbox=bench.folder / "many")
        costs = [appendload(project, "run", "--no-compact"), appendload(project, "compact", "--no-history")]
        assert api.connect(project).sql("select count(*) from sales").fetchall() == [((files + 13) * 10_000,)]
        rows.append([files, *(f"{cost.seconds / files / 0.14:.2f} s, {cost.peak_mb:,.0f} MB" for cost in costs)])
    table("Ten times the workload (time per million rows, and peak memory)", ["Files", "run", "compact"], rows)
    shutil.rmtree(bench.folder / "many")
    bench.empty("ours")


def big_file(bench):
    path = workload.write_day(bench.empty("big"), 0, pairs=bench.files * 84_000)
    project = bench.project("ours", inbox=path.parent)
    cost = appendload(project, "run")
    [(rows,)] = api.connect(project).sql("select count(*) from sales").fetchall()
    assert rows == bench.files * 84_000 * 14
    found = [f"{path.stat().st_size / 1e9:.2f}", f"{rows:,}", f"{cost.seconds:.0f}", f"{cost.peak_mb:,.0f}"]
    table("One big file", ["GB", "Rows", "Seconds", "Peak MB"], [found])
    bench.empty("big"), bench.empty("ours")
