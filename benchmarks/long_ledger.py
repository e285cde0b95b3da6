"""What a day's work costs in a feed that has a long past."""

import os
import sys
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq

import appendload as api
from appendload import times
from appendload.ledger import Ledger
from appendload.sources import open_source
from appendload.sources.base import SourceContext
from benchmarks.many_feeds import counting_requests
from benchmarks.measuring import appendload, process, table
from tests.support.servers import Bucket

_SUPPLIERS = 200
_FEED = """
[feeds.f]
source = "in/{supplier}/*.csv"
received_at = "%Y%m%d%H"
key = ["id"]
columns = { id = "int", n = "int" }
"""


def _deliver(project, hour, suppliers):
    for supplier in range(suppliers):
        (path := project / f"in/s{supplier}/{hour:%Y%m%d%H}.csv").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"id,n\n{hour.hour},{supplier}\n")
        os.utime(path, (hour.timestamp(), hour.timestamp()))


def _this_hour():
    return datetime.now(UTC).replace(minute=0, second=0, microsecond=0)


def requests(bench):
    """The lake is on MinIO. Each command starts with an empty local cache."""
    rows = []
    for hours in (3, bench.files // 3):
        lake = Bucket(bench.minio)
        project = bench.configured("requests", f'lake = {lake.at("")}\n{_FEED}[publish.t]\nfrom = "f"\niceberg = "out"')
        for back in range(1, hours + 1):
            _deliver(project, _this_hour() - timedelta(hours=back), 100)
        appendload(project, "sync")

        def count(work, project=project):
            bench.empty("cache")
            with counting_requests() as found:
                work(api.Project(project))
            return len(found)

        idle = count(api.Project.sync)
        _deliver(project, _this_hour(), 1)
        rows.append([hours * 100, idle, count(api.Project.sync), count(lambda one: one.sql("select count(*) from f"))])
    table("Requests to the lake, with an Iceberg target", ["Deliveries", "Idle `sync`", "One new file", "Query"], rows)


def _add_past(project, hours):
    """Copies the entries of the real hour to earlier ones. Their files are pruned, and their loads have no rows."""
    ledger = Ledger(api.Project(project)._lake, "f")
    copies, loads = ledger.of_kind("delivery"), {load["delivery"]: load for load in ledger.of_kind("load")}
    model = loads[copies[0]["delivery"]]
    empty, newest = project / "lake/f/data/empty.parquet", datetime.fromisoformat(model["received_at"])
    for back in range(1, hours + 1):
        hour = newest - timedelta(hours=back)
        if back % 100 == 1:  # A file may have only so many links.
            empty.unlink(missing_ok=True)
            pq.write_table(pa.schema(pq.read_schema(project / "lake" / model["data"])).empty_table(), empty)
        (project / f"lake/f/data/received_at={hour.date()}").mkdir(exist_ok=True)
        for place, copied in enumerate(copies):
            delivery, file = f"{back:010x}{place:010x}", f"{copied['supplier']}/{hour:%Y%m%d%H}.csv"
            timed = {"delivery": delivery, "received_at": times.iso(hour)}
            about = {"file": file, "source_key": f"in/{file}", "modified_at": times.iso(hour), "sha256": delivery * 3}
            data = f"f/data/received_at={hour.date()}/{delivery}-{model['contract']}-{delivery[4:]}.parquet"
            os.link(empty, project / "lake" / data)
            ledger.add(f"{delivery}.delivery.json", copied | timed | about)
            ledger.add_load(loads[copied["delivery"]] | timed | {"data": data, "rows": 0, "sketch_rows": 0})
            gone = {"number": 1, "rolled_back": False, "timing": copied["timing"], "beside_until": times.iso(hour)}
            ledger.add(f"{delivery}.seen.1.json", {"kind": "removed", "delivery": delivery} | gone)
        ledger.commit()
    empty.unlink()


def million(bench):
    """With `--files 90` the ledger has a million deliveries."""
    project, hours = bench.configured("million", _FEED), bench.files * 5000 // 90
    _deliver(project, _this_hour() - timedelta(hours=1), _SUPPLIERS)
    appendload(project, "run")
    _add_past(project, hours - 1)
    appendload(project, "sync")  # It makes the caches that a feed would have had all along.
    _deliver(project, _this_hour(), _SUPPLIERS)
    costs = {
        "`sync` of 200 new files": appendload(project, "sync"),
        "Idle `sync`": appendload(project, "sync"),
        "First query of `F`": appendload(project, "sql", "select count(*) from f"),
    }
    assert api.Project(project).sql("select count(*) as n from f")["n"][0].as_py() == 2 * _SUPPLIERS
    rows = [[what, f"{cost.seconds:.1f}", f"{cost.peak_mb:,.0f}"] for what, cost in costs.items()]
    table(f"A generated ledger of {hours * _SUPPLIERS:,} deliveries", ["What", "Seconds", "Peak MB"], rows)


def unpruned(bench):
    """A folder that keeps every file. All that an idle run does with it is to list it, and to hash the listing."""
    project, hours, newest = bench.configured("unpruned", _FEED), bench.files * 5000 // 90, _this_hour()
    _deliver(project, newest, _SUPPLIERS)
    for supplier in (project / "in").iterdir():
        for back in range(1, hours):
            os.link(supplier / f"{newest:%Y%m%d%H}.csv", supplier / f"{newest - timedelta(hours=back):%Y%m%d%H}.csv")
    cost = process("benchmarks.long_ledger", project, hours * _SUPPLIERS)
    rows = [[f"{hours * _SUPPLIERS:,}", f"{cost.seconds:.1f}", f"{cost.peak_mb:,.0f}"]]
    table("Listing a folder", ["Files", "Seconds", "Peak MB"], rows)


if __name__ == "__main__":
    config = api.Project(sys.argv[1])._config
    assert len(open_source(config.feeds["f"], SourceContext(config.folder)).list_files()) == int(sys.argv[2])
