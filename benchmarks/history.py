"""A lake with a long history, on MinIO: what it costs to find that there is nothing to do."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import appendload as api
from benchmarks import workload
from benchmarks.measuring import appendload, medians, table
from tests.support.servers import Bucket, minio


def _build(bench, url, files):
    """It takes minutes, so it is kept in the work folder."""
    supplier, ours = Bucket(url, name="supplier"), Bucket(url, name="lake")
    project = bench.project("long", source=supplier.at("*.csv"), lake=ours.at(""))
    sent = set(supplier.listing())
    with ThreadPoolExecutor(4) as pool:
        todo = [path for path in workload.write_small(bench.empty("small"), files).iterdir() if path.name not in sent]
        list(pool.map(lambda path: supplier.put(path.name, path.read_bytes()), todo))
        list(pool.map(lambda shard: appendload(project, "run", "--shard", shard), ["0/2", "1/2"]))
    appendload(project, "compact", "--no-history")
    assert api.connect(project).sql("select count(*) from sales").fetchall() == [((files + 1) * 50,)]
    return project


def long_history(bench):
    files = bench.files * 2000 // 9
    with minio(bench.folder / f"history-{files}") as url:
        project = _build(bench, url, files)
        works = {
            "A run with nothing to do": partial(appendload, project, "run"),
            "`connect()`, with an empty local cache": lambda: (bench.empty("cache"), api.connect(project)),
            "`sql` for a count, as a whole process": partial(appendload, project, "sql", "select count(*) from sales"),
            "`--help`": partial(appendload, project, "--help"),
        }
        taken = medians(works.values(), bench.rounds)
    table(
        f"{files:,} deliveries on MinIO", ["What", "Seconds"], zip(works, (f"{one:.2f}" for one in taken), strict=True)
    )
