"""Publishing to Iceberg and Delta, and the cursor."""

import os
import statistics

import appendload as api
from benchmarks import workload
from benchmarks.measuring import appendload, process, seconds, table

FORMATS = ("iceberg", "delta")
_TARGETS = "".join(f'[publish.{one}]\nfrom = "sales"\n{one} = "{one}"\npartition_by = "sale_date"\n' for one in FORMATS)


def _project(bench, inbox):
    project = bench.project("ours", inbox=inbox)
    (project / "appendload.toml").write_text((project / "appendload.toml").read_text() + _TARGETS)
    return project


def _publish(project, target):
    """Its seconds, and its whole cost as text."""
    before = os.times()
    cost, after = appendload(project, "publish", target), os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return cost.seconds, f"{cost.seconds:.1f} s, {cpu:.1f} s of CPU, {cost.peak_mb:,.0f} MB"


def publishing(bench):
    taken = {name: [] for name in ("delta-rs MERGE", *(f"run, then publish to {one}" for one in FORMATS))}
    for _ in range(bench.rounds):
        project = _project(bench, bench.inbox)
        load = appendload(project, "run").seconds
        for one in FORMATS:
            taken[f"run, then publish to {one}"].append(load + appendload(project, "publish", one).seconds)
        taken["delta-rs MERGE"].append(process("benchmarks.peers", "delta", bench.inbox, bench.empty("delta")).seconds)
    rows = [[name, f"{statistics.median(found):.1f}"] for name, found in taken.items()]
    table("From the files to an open table", ["Way", "Seconds"], rows)


def publishing_tenfold(bench):
    files, inbox = bench.files * 10, bench.empty("many")
    for number in range(files):
        workload.write_day(inbox, number)
    appendload(project := _project(bench, inbox), "run")
    first = {one: _publish(project, one) for one in FORMATS}
    opened = api.Project(project)
    everything = seconds(lambda: (project / "cursor").write_text(opened.changes("sales")["cursor"]))
    workload.write_day(inbox, files)
    appendload(project, "run")
    rows = []
    for one in FORMATS:
        (first_seconds, first_cost), (next_seconds, next_cost) = first[one], _publish(project, one)
        rows.append([one, first_cost, next_cost, f"{next_seconds / first_seconds:.2f}"])
    since = seconds(lambda: opened.changes("sales", (project / "cursor").read_text()))
    rows.append(["`Project.changes`", f"{everything:.1f} s", f"{since:.1f} s", f"{since / everything:.2f}"])
    table("Ten times the workload", ["Work", "The first time", "After one more file", "Share"], rows)
    bench.empty("many"), bench.empty("ours")


def many_publishes(bench):
    """Each adds a partition of one row."""
    feed = '[feeds.f]\nsource = "in/*"\nkey = ["id"]\ncolumns = { id = "int" }\n'
    folder = bench.configured("often", f'{feed}[publish.t]\nfrom = "f"\niceberg = "out"\npartition_by = ["id"]')
    (folder / "in").mkdir()
    project, rows = api.Project(folder), []
    for number in range(1, bench.files + 1):
        (folder / f"in/{number}.csv").write_text(f"id\n{number}\n")
        project.run(compact=False)
        assert project.publish()[0]["committed"]
        if number % (bench.files // 3) == 0:
            files = (path for path in folder.glob("out/*/*") if path.parent.name != "data")
            rows.append([number, f"{sum(path.stat().st_size for path in files) / 1e3:,.0f}"])
    table("Iceberg metadata", ["Publishes", "kB"], rows)
