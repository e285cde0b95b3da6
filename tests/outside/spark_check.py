"""Spark's `F` against DuckDB's, row for row, on local PySpark: `make spark-test`."""

import os
import random
import shutil
import subprocess

from support.histories import play, random_rule
from support.model import Model
from support.model_driver import Driver
from support.site import BY_NAME, Site, ids

IN_SPARK = """
import pathlib, sys
from pyspark.sql import SparkSession
builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", False)
builder = builder.config("spark.driver.host", "127.0.0.1").config("spark.sql.shuffle.partitions", 1)
builder = builder.config("spark.sql.adaptive.enabled", False).config("spark.sql.codegen.wholeStage", False)
spark = builder.config("spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS").getOrCreate()
for folder in map(pathlib.Path, sys.argv[1:]):
    try:
        for statement in (folder / "spark.sql").read_text().split("\\n;\\n")[:-1]:
            spark.sql(statement)
        spark.table("f").write.parquet(str(folder / "spark"))
    except Exception as error:
        (folder / "error").write_text(str(error))
"""
TYPES = 'id = "int"\n"it\'s" = "decimal(12,2)"\nd = "date"\nt = "timestamp"\nz = "timestamptz"\nb = "bool"\nx = "float"'


def with_every_type_and_a_stale_load(folder):
    site, rule = Site(folder), BY_NAME + 'mode = "window"\nwindow = "d"\nmax_window = "9d"'
    for number, columns in ((1, TYPES), (2, TYPES.replace("12,2", "30,3"))):
        site.feed(rule, columns)
        rows = (
            f"{n},{n}.25,2026-01-0{n},2026-03-29 02:30:00.000001,2026-01-01T00:00+09:00,true,0.1\n" for n in (number, 3)
        )
        site.put(f"2026010{number}.csv", "id,it's,d,t,z,b,x\n" + "".join(rows))
        site.run()
    shutil.copy(data := next(site.lake.glob("f/data/*/*")), data.with_stem(data.stem[:-4] + "lost"))
    return site


def with_suppliers_resends_and_removals(folder):
    site = Site(folder)
    files = {"a/20260101": (1, 2, 3, 4, 5), "a/20260102": (1,), "b/20260101_v9": (9,), "b/20260101_v10": (10,)}
    files |= {"c/20260101_1": (1,), "c/20260101_2": (2,), "d/20260101": (1, 5, 8, 9), "d/20260102": (1, 9)}
    for name, numbers in files.items():
        site.put(f"{name}.csv", ids(*numbers))
    site.feed(BY_NAME)
    site.run()
    own = {
        "a": 'mode = "snapshot"\nhold_shrink = "20%"',
        "b": "revision = '_v([0-9]+)'",
        "c": 'when_removed = "withdraw"',
        "d": 'mode = "window"\nwindow = "id"\nwindow_span = 2',
    }
    more = "".join(f"[feeds.f.suppliers.{name}]\n{settings}\n" for name, settings in own.items())
    site.feed(BY_NAME, source='"in/{supplier}/*"', more=more)
    (site.root / "in/c/20260101_2.csv").unlink()
    site.put("c/20260101_1.csv", ids(3), on=2)
    site.run(code=1)
    assert [number for (number,) in site.rows("select id from f order by _supplier, id")] == [
        1,
        2,
        3,
        4,
        5,
        10,
        3,
        1,
        5,
        9,
    ]
    return site


def with_holds(folder, rule):
    """A cut file, a resend, a stale copy and a mistyped year, each from a supplier of its own."""
    site = Site(folder)
    site.feed(BY_NAME + rule, source='"in/{supplier}/*"')
    last = {"a": ("20260104", 20), "b": ("20260103 new", 90), "c": ("20260104", 101), "d": ("20620104", 104)}
    for supplier, (name, size) in last.items():
        for on in (1, 2, 3):
            site.put(f"{supplier}/2026010{on}.csv", ids(*range(100 + on)), on=on)
        site.put(f"{supplier}/{name}.csv", ids(*range(size)), on=4)
    assert len(site.run(code=1).held) >= (3 if rule else 1)  # In an upsert feed, the others would change no row.
    return site


def test_spark_gives_the_same_rows_in_every_mode(tmp_path):
    sites, modes = [with_every_type_and_a_stale_load(tmp_path / "types")], set()
    sites.append(with_suppliers_resends_and_removals(tmp_path / "suppliers"))
    sites += [with_holds(tmp_path / "held", 'mode = "snapshot"'), with_holds(tmp_path / "upsert", "")]
    for seed in (0, 1, 2, 4, 6, 11):
        draw, site = random.Random(seed), Site(tmp_path / str(seed))
        model = Model(random_rule(draw))
        driver = Driver(site, model)
        play(draw, model, lambda step, subject, driver=driver: step == "compact" or driver(step, subject))
        if model.current():
            sites.append(site)
            modes.add(model.rule.mode)
    broken = with_every_type_and_a_stale_load(tmp_path / "broken")
    for site in (*sites, broken):
        site.project.views(site.root / "spark.sql", dialect="spark")
    (broken.lake / broken.entries("load")[0]["data"]).unlink()
    command = [os.environ["SPARK_PYTHON"], "-c", IN_SPARK, *(site.root for site in (*sites, broken))]
    subprocess.run(command, check=True, env=os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"}, stderr=subprocess.DEVNULL)

    for site in sites:
        assert not (site.root / "error").exists(), (site.root / "error").read_text()
        theirs = f"from '{site.root}/spark/*.parquet'"
        assert site.rows(f"{theirs} order by _delivery, _row") == site.rows("from f order by _delivery, _row") != []
    assert "or missing" in (broken.root / "error").read_text()
    assert modes == {"upsert", "snapshot", "window"}
