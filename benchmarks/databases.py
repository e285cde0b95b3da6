"""Extraction from PostgreSQL, against its own COPY."""

import importlib
import os
import subprocess

import appendload as api
from benchmarks.measuring import appendload, seconds, table
from tests.support.servers import postgres, program

_CONFIG = """\
[feeds.orders]
source = { database = "${SHOP_URL}", table = "orders" }
key = ["id"]
watermark = "updated_at"
lookback = "1h"

[feeds.orders.columns]
id = "int"
customer = "int"
status = "string"
total = "decimal(12,2)"
note = "string"
updated_at = "timestamptz"
"""


def database(bench):
    rows, project = bench.files * 500_000 // 9, bench.empty("tables")
    project.mkdir(parents=True)
    (project / "appendload.toml").write_text(_CONFIG)
    with postgres() as url:
        os.environ["SHOP_URL"] = url

        def psql(sql):
            with (project / "out").open("w") as out:
                subprocess.run([program("psql"), "-qX", "-c", sql, url], check=True, stdout=out)

        psql(f"""
            create unlogged table orders as select
                n::bigint as id, n * 7 % 100000 as customer, (array['new', 'paid', 'sent'])[n % 3 + 1] as status,
                (n % 99991 / 100.0)::numeric(12, 2) as total, 'order note ' || n % 5000 as note,
                timestamptz '2025-01-01' + n * interval '1 second' as updated_at
            from generate_series(1, {rows}) as n;
            create index on orders (updated_at)""")
        psql("vacuum analyze orders")
        taken = {"`COPY ... TO` a file": seconds(lambda: psql("copy orders to stdout (format csv)"))}
        taken["`extract`, in full"] = (full := appendload(project, "extract")).seconds
        taken["`load` of that"] = appendload(project, "load", "--no-compact").seconds
        psql("update orders set total = total + 1, updated_at = '2025-06-01' where id % 100 = 0; analyze orders")
        taken["`run` after a 1% change"] = appendload(project, "run", "--no-compact").seconds
        psql("update orders set total = total + 1, updated_at = '2025-07-01' where id % 100 = 0")
        importlib.import_module("appendload.load")
        taken["The same in a running process"] = seconds(lambda: api.Project(project).run(compact=False))
        assert api.connect(project).sql("select count(*) from orders").fetchall() == [(rows,)]
    title = f"{rows:,} rows from PostgreSQL (the full extraction peaks at {full.peak_mb:.0f} MB)"
    table(title, ["What", "Seconds"], [[name, f"{one:.2f}"] for name, one in taken.items()])
