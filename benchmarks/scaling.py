"""More threads, more processes, and processes that race."""

from concurrent.futures import ThreadPoolExecutor

import appendload as api
from benchmarks import workload
from benchmarks.measuring import appendload, seconds, table
from tests.support.servers import Bucket


def _together(project, options):
    with ThreadPoolExecutor(len(options)) as pool:
        return seconds(lambda: list(pool.map(lambda more: appendload(project, "run", "--no-compact", *more), options)))


def workers(bench):
    ways = {f"`--workers {count}`": [["--workers", count]] for count in (1, 2, 4)}
    ways["Two shards of one worker each"] = [["--workers", 1, "--shard", f"{shard}/2"] for shard in (0, 1)]
    rows = [[way, f"{_together(bench.project('ours'), options):.1f}"] for way, options in ways.items()]
    table("The workload, from folder to folder", ["How", "Seconds"], rows)


def racing(bench):
    supplier, ours, files = Bucket(bench.minio), Bucket(bench.minio), bench.files * 200 // 9
    for path in workload.write_small(bench.empty("small"), files).iterdir():
        supplier.put(path.name, path.read_bytes())
    project = bench.project("remote", source=supplier.at("*.csv"), lake=ours.at(""))
    taken = _together(project, [[]] * 10)
    counts = "select count(*), count(distinct (_delivery, _row)) from sales_versions"
    assert api.connect(project).sql(counts).fetchall() == [(files * 100, files * 100)]
    table(
        "Ten processes racing on MinIO: all exit 0, and no row is there twice",
        ["Files", "Seconds"],
        [[files, f"{taken:.0f}"]],
    )
