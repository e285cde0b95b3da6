"""Shards, plans, logs for machines, and a real Dask cluster."""

import json
import os
import sys
from collections import Counter
from contextlib import ExitStack

from support.servers import Bucket, free_port, running, wait_until
from support.site import BY_NAME, Site

SCHEMA = """
import pandera.pyarrow as pa
from limits import MOST
Small = pa.DataFrameSchema({"id": pa.Column(int, pa.Check.le(MOST))})
"""


def test_shards_do_what_the_plan_lists_exactly_once(site):
    site.feed()
    for number in range(12):
        site.put(f"{number}.csv", f"id,v\n{number},a\n")
    planned = [one["file"] for one in json.loads(site.call("plan", "--json")[0])["outcomes"]]
    assert len(planned) == 12 and not site.lake.exists()
    logged = [json.loads(line) for line in site.call("run", "--shard", "0/3", "--log-format", "json")[1].splitlines()]
    assert {(one["feed"], one["status"], one["rows"], one["seconds"] > 0) for one in logged} == {
        ("f", "loaded", 1, True)
    }
    others = [one.file for shard in (1, 2) for one in site.run(shard=(shard, 3)).outcomes]
    assert sorted([one["file"] for one in logged] + others) == sorted(planned) and site.project.plan().outcomes == []


def test_a_delivery_costs_one_get_two_puts_and_a_share_of_a_commit(site, bucket, requests):
    supplier, counts = bucket(), []
    for files in (1, 4):
        for number in range(files):
            supplier.put(f"{number}.csv", b"id,v\n1,a\n")
        site.feed(source=supplier.at("*"), lake=bucket().at(""))
        requests.clear()
        site.run(workers=1)
        counts.append(Counter(operation for operation, _ in requests))
    more = counts[1] - counts[0]
    assert more.keys() == {"GetObject", "PutObject"} and more["GetObject"] == 3 and 6 <= more["PutObject"] <= 12


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_views(tmp_path, minio_url, requests, monkeypatch):
    supplier, ours, address = Bucket(minio_url), Bucket(minio_url), f"127.0.0.1:{free_port()}"
    for number in range(1, 21):
        supplier.put(f"s{number % 2}/202601{number:02}.csv", f"id,v\n0,{number}\n{number},a\n1000,too big\n".encode())
    remote, local = Site(tmp_path / "remote"), Site(tmp_path / "local")
    for site, lake in ((remote, ours.at("")), (local, '"lake"')):
        own = f"[feeds.f.suppliers.s1]\nsource = {supplier.at('${FOLDER}/*')}\ncolumns.v.expr = '_supplier'"
        site.feed(
            BY_NAME + 'schema = "own:Small"\nmax_bad_rows = 1', source=supplier.at("{supplier}/*"), lake=lake, more=own
        )
        site.write("own.py", SCHEMA), site.write("limits.py", "MOST = 999")

    with ExitStack() as stack:

        def start(kind, *arguments):
            command = [sys.executable, "-m", f"distributed.cli.dask_{kind}", "--host", "127.0.0.1", "--no-dashboard"]
            settings = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
            return stack.enter_context(
                running([*command, "--dashboard-address", "127.0.0.1:0", *arguments], env=settings)
            )

        def kill_one(outcome, done, total):
            if done == 5:
                workers[0].kill()

        start("scheduler", "--port", address.split(":")[1])
        workers = [start("worker", address, "--nthreads", "2", "--no-nanny") for _ in "ab"]
        monkeypatch.setenv("FOLDER", "s1")  # The workers do not have it.
        local.run()
        from distributed import Client

        with wait_until(lambda: Client(address, set_as_default=False)) as client:
            client.wait_for_workers(2, timeout=60)
        requests.clear()
        report = remote.run(dask=address, progress=kill_one)
    assert workers[0].returncode == -9 and [one.status for one in report.outcomes] == ["loaded"] * 20
    assert not [given for _, given in requests if given.get("Key", "").endswith((".csv", ".parquet"))]
    assert remote.views() == local.views() and remote.rows("select count(*) from f_rejects") == [(20,)]
