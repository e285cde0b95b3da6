"""Aggregates and the API, on the reference workload."""

import http.client
import random
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import appendload as api
from benchmarks.measuring import appendload, seconds, table
from tests.support.servers import free_port, running, wait_until

_DAILY = "select sale_date, store_id, sum(units) as units, {}(revenue) as revenue from sales group by all"


def _project(bench, more):
    project = bench.project("ours")
    (project / "appendload.toml").write_text((project / "appendload.toml").read_text() + more)
    appendload(project, "run")
    return project


def aggregates(bench):
    kinds = {"sum": _DAILY.format("sum"), "median": _DAILY.format("median")}
    project = _project(bench, "".join(f"[tables.{kind}_daily]\n" for kind in kinds))
    (project / "views").mkdir()
    for kind, query in kinds.items():
        (project / "views" / f"{kind}_daily.sql").write_text(query)
    opened = api.Project(project)
    opened.materialize()
    bench.deliver_one_more(project)
    rows = [[kind, f"{seconds(lambda name=f'{kind}_daily': opened.materialize(name)):.2f}"] for kind in kinds]
    table("Refreshing a table after one more file", ["Aggregate", "Seconds"], rows)


def serving(bench):
    project, port = _project(bench, '[api]\nrelations = ["sales"]'), free_port()

    def client(seed):
        connection, draw, taken = http.client.HTTPConnection("127.0.0.1", port), random.Random(seed), []
        while (began := time.perf_counter()) < end:
            connection.request(
                "GET", f"/v1/sales?store_id={draw.randint(1, 100)}&sale_date=2026-01-{draw.randint(1, 9):02}"
            )
            reply = connection.getresponse()
            assert reply.read().count(b"SKU-") == 100 and reply.status == 200
            taken.append(time.perf_counter() - began)
        return taken

    with running([sys.executable, "-m", "appendload", "-c", project, "serve", "--port", str(port)]):
        wait_until(lambda: http.client.HTTPConnection("127.0.0.1", port).connect() is None)
        rows = []
        for when, meanwhile in {"While a file loads": bench.deliver_one_more, "Afterwards": lambda _: None}.items():
            end = time.perf_counter() + 15
            with ThreadPoolExecutor(32) as pool:
                clients = pool.map(client, range(32))
                meanwhile(project)
                taken = [one for found in clients for one in found]
            cuts = statistics.quantiles(taken, n=100)
            rows.append([when, f"{len(taken) / 15:.0f}", f"{cuts[49] * 1000:.0f}", f"{cuts[98] * 1000:.0f}"])
    table("32 clients asking for 100 rows each", ["When", "Requests a second", "p50 ms", "p99 ms"], rows)
