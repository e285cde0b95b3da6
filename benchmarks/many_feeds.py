"""What a config with many feeds costs, and what a machine with an empty cache fetches from an S3 lake."""

from contextlib import contextmanager
from functools import partial
from pathlib import Path

from botocore.client import BaseClient

import appendload as api
from benchmarks import workload
from benchmarks.measuring import appendload, medians, table
from tests.support.servers import Bucket


def _loaded(bench, name, feeds, lake='"lake"'):
    inbox = workload.write_small(bench.empty("few"), 10)
    template = workload.CONFIG.partition("\n")[2].format(source=f'"{inbox}/*.csv"', rule="")
    # Each feed has its own contract.
    tables = (template.replace("feeds.sales", f"feeds.f{n}").replace("min = 0", f"min = -{n}") for n in range(feeds))
    appendload(project := bench.configured(name, f"lake = {lake}\n" + "".join(tables)), "run")
    return project


def many_feeds(bench):
    project = _loaded(bench, "feeds", 200)
    works = {
        "`sql` on one feed": partial(appendload, project, "sql", "select count(*) from f0"),
        "`sql` on `deliveries`": partial(appendload, project, "sql", "select count(*) from deliveries"),
        "`connect()` to one of them": lambda: api.connect(project, "f0").close(),
        "`connect()`": lambda: api.connect(project).close(),
        "`views --out`": partial(appendload, project, "views", "--out", project / "views.duckdb"),
    }
    taken = medians(works.values(), bench.rounds)
    rows = [[what, f"{one:.2f}", f"{one / taken[0]:.1f}"] for what, one in zip(works, taken, strict=True)]
    table("200 feeds", ["What", "Seconds", "x one feed"], rows)


@contextmanager
def counting_requests():
    """Gathers the key of each request to S3, and the size of the answer."""
    found, real = [], BaseClient._make_api_call

    def counted(client, operation, parameters):
        reply = real(client, operation, parameters)
        found.append(
            (
                parameters.get("Bucket", "") + "/" + parameters.get("Key", parameters.get("Prefix", "")),
                reply.get("ContentLength", 0),
            )
        )
        return reply

    BaseClient._make_api_call = counted
    try:
        yield found
    finally:
        BaseClient._make_api_call = real


def cold_cache(bench):
    lake, inbox = Bucket(bench.minio), bench.empty("one-more")
    inbox.mkdir()
    for path in bench.inbox.iterdir():
        (inbox / path.name).symlink_to(path)
    appendload(project := bench.project("cold", inbox=inbox, lake=lake.at("")), "run")
    [size] = [item.size for item in api.Project(project)._lake.store.list("sales/cache/winners")]
    look_up = "from sales where store_id = 42 and sku = 'SKU-00042' and sale_date = '2026-01-05'"
    workload.write_day(inbox, bench.files, pairs=1, days=1)
    rows = []
    for what, work in {
        "A look-up of one key": lambda one: one.sql(look_up),
        "A run of one row": api.Project.run,
    }.items():
        bench.empty("cache")
        with counting_requests() as found:
            work(api.Project(project))
        rows.append([what, f"{sum(length for key, length in found if '/winners' in key) / size:.1%}"])
    table(f"With an empty cache, of a checkpoint of {size / 1e6:.1f} MB", ["What", "Fetched"], rows)

    project = _loaded(bench, "feeds", 20, Bucket(bench.minio).at(""))
    appendload(project, "compact", "--no-history")
    for path in sorted(workload.write_small(bench.empty("more"), 25).iterdir())[10:]:
        path.rename(bench.folder / "few" / path.name)
    appendload(project, "run")
    bench.empty("cache")
    before = len([*Path("/dev/fd").iterdir()])
    with counting_requests() as found, api.connect(project):
        held = len([*Path("/dev/fd").iterdir()]) - before
    table(
        "Connecting to 20 feeds on MinIO, each with a checkpoint and 15 more files",
        ["Requests", "Descriptors"],
        [[len(found), held]],
    )
