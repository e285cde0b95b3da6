"""Publishing to Iceberg and Delta, and the cursor."""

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
    first = {one: appendload(project, "publish", one) for one in FORMATS}
    opened = api.Project(project)
    everything = seconds(lambda: (project / "cursor").write_text(opened.changes("sales")["cursor"]))
    workload.write_day(inbox, files)
    appendload(project, "run")
    rows = []
    for one in FORMATS:
        again = appendload(project, "publish", one)
        share = f"{again.seconds / first[one].seconds:.2f}"
        rows.append([one, *(f"{cost.seconds:.1f} s, {cost.peak_mb:,.0f} MB" for cost in (first[one], again)), share])
    since = seconds(lambda: opened.changes("sales", (project / "cursor").read_text()))
    rows.append(["`Project.changes`", f"{everything:.1f} s", f"{since:.1f} s", f"{since / everything:.2f}"])
    table("Ten times the workload", ["Work", "The first time", "After one more file", "Share"], rows)
    bench.empty("many"), bench.empty("ours")
