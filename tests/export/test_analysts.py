"""The user's own views, view files for plain DuckDB, and the ways out of `sql`."""

import os
import subprocess
import sys
from decimal import Decimal

import duckdb
import pyarrow.parquet as pq
import pytest
from fsspec.implementations.arrow import ArrowFSWrapper
from pyarrow.fs import S3FileSystem
from support.servers import Bucket
from support.site import BY_NAME, HAS_OLD_DUCKDB, REPOSITORY

from appendload import UsageError

SNAPSHOT = BY_NAME + 'mode = "snapshot"\nmax_bad_rows = 1\n'
OLD_DUCKDB, WITH_HTTPFS = REPOSITORY / ".tools/duckdb1", REPOSITORY / ".tools/duckdb-httpfs"


def plain(path, query):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        return db.execute(f"attach '{path}' as lake (read_only); {query}").fetchall()


def test_own_views_build_on_each_other_and_a_broken_one_stands_alone(site):
    site.feed()
    site.put("a.csv", "id,v\n1,a\n2,a\n")
    site.run()
    for name, sql in {
        "a_total": "select sum(n)::int as total from By_Value -- the end",
        "by_value": "select v, count(*) as n, 1 as a_total from f group by v; -- done\n",
        "typo": "select nope from f",
        "on_typo": "from typo",
        "ping": "from pong",
        "pong": "from ping",
        "sneaky": "select 1; drop view f",
        "f": "select 1",
    }.items():
        site.write(f"views/{name}.sql", sql)
    out, err = site.call("sql", "from a_total", "--format", "csv")
    assert out == "total\n2\n"
    for said in (
        "typo.sql is broken",
        "it uses typo",
        "ping -> pong -> ping",
        "exactly one SELECT",
        "f.sql is left out",
    ):
        assert said in err
    with pytest.raises(UsageError, match=r"views/typo.sql is broken.*nope"):
        site.rows("from typo")
    with pytest.warns(UserWarning, match="views/"):
        assert site.project.connect().execute("from a_total").fetchall() == [(2,)]


def test_view_file_written_before_the_first_load_stays_live(site):
    site.feed(SNAPSHOT)
    site.write("views/total.sql", "select count(*) from f_as_of('2026-01-01')")
    site.call("views", "--out", "a.duckdb")
    path = site.root / "a.duckdb"
    assert plain(path, "from lake.f") == []
    site.put("20260101.csv", "id,v\n1,a\n2,a\nx,x\n")
    site.put("20260102.csv", "id,v\n1,b\n")
    site.run()
    assert plain(path, "select id, v from lake.f") == [(1, "b")]
    assert plain(path, "select value, (from lake.total) from lake.f_rejects") == [("x", 2)]
    assert plain(path, "select count(*) from lake.f_changes('2026-01-01', '2026-01-02')") == [(2,)]


def test_view_file_raises_rather_than_be_wrong(site):
    site.feed(SNAPSHOT)
    site.put("20260101.csv", "id,v\n1,7\n")
    site.run()
    site.project.views(path := site.root / "a.duckdb")
    site.feed(SNAPSHOT, 'id = "int"\nv = "int"')
    with pytest.raises(UsageError, match="reprocess"):
        site.project.views(path)
    site.project.reprocess()
    with pytest.raises(duckdb.Error, match="Write it again"):
        plain(path, "select count(*) from lake.f")
    site.put("20260102.csv", "id,v\n1,8\n")
    site.run()
    site.project.views(path)
    assert plain(path, "select v from lake.f") == [(8,)]
    next(site.lake.glob("f/data/*-02/*")).unlink()
    for query in ("select count(*) from lake.f", "from lake.f where id = 1"):
        with pytest.raises(duckdb.Error, match=r"2026-01-02.*is missing"):
            plain(path, query)


@pytest.mark.skipif(not HAS_OLD_DUCKDB and "APPENDLOAD_CI" not in os.environ, reason="needs `make .tools/duckdb1`")
@pytest.mark.parametrize("name", ["a.duckdb", "a.sql"])
@pytest.mark.slow
def test_view_file_opens_in_duckdb_1(site, name):
    site.feed(BY_NAME + 'mode = "window"\nwindow = "id"\nscope = ["v"]\nsnapshots = "*full*"\nmax_window = 9')
    site.project.views(site.root / name)
    site.put("20260101.csv", "id,v\n1,\n2,\n3,\n")
    site.put("20260102.csv", "id,v\n1,\n3,\n")
    site.run()
    opening = "connect('a.duckdb', read_only=True)" if name == "a.duckdb" else "connect().execute(open('a.sql').read())"
    views = ["f", "f_as_of('2026-01-01')", "f_history where _valid_to is not null", "f_versions", "f_rejects"]
    views += ["f_changes('2026-01-01', '2026-01-02')", "deliveries"]
    counts = f"[db.execute('select count(*) from ' + view).fetchone()[0] for view in {views}]"
    reads = "db.execute('explain from f_history').fetchone()[1].count('READ_TEXT')"  # Named twice in its box.
    script = f"import duckdb; db = duckdb.{opening}; print(duckdb.__version__[0], {counts}, {reads} // 2)"
    environment = os.environ | {"PYTHONPATH": str(OLD_DUCKDB)}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=site.root, env=environment, capture_output=True, text=True
    )
    assert done.stdout == "1 [2, 3, 1, 5, 0, 1, 2] 1\n", done.stderr


def test_view_file_of_an_s3_lake_is_live_and_holds_no_credentials(site, bucket):
    ours = bucket()
    site.feed(lake=ours.at("prod"))
    site.put("a.csv", "id,v\n1,a\n")
    site.run()
    script = site.project.views(path := site.root / "a.duckdb")
    assert f"s3://{ours.name}/prod/f/ledger/log-*.jsonl" in script
    assert b"testsecret" not in path.read_bytes() + script.encode()
    site.put("b.csv", "id,v\n1,b\n", on=2)
    site.run()
    with duckdb.connect(path, read_only=True, config={"autoinstall_known_extensions": False}) as db:
        # This DuckDB has no packaged httpfs, so Arrow's S3 client stands in for it.
        s3 = type("S3", (ArrowFSWrapper,), {"protocol": "s3"})
        db.register_filesystem(s3(S3FileSystem(endpoint_override=ours.endpoint, region="us-east-1")))
        assert db.execute("select id, v from f").fetchall() == [(1, "b")]


@pytest.mark.skipif(
    not WITH_HTTPFS.exists() and "APPENDLOAD_CI" not in os.environ, reason=f"needs `make .tools/{WITH_HTTPFS.name}`"
)
@pytest.mark.parametrize("name", ["a.duckdb", "a.sql"])
def test_view_file_through_httpfs_with_the_example_that_it_gives(site, minio_url, name):
    site.feed(lake=Bucket(minio_url).at("prod"))
    site.put("a.csv", "id,v\n1,a\n2,a\n")
    site.run()
    example = " ".join(
        line[5:] for line in site.project.views(site.root / name).splitlines()[:6] if line[:5] == "--   "
    )
    for extension in WITH_HTTPFS.glob("*/extensions/*/*.duckdb_extension"):
        example = example.replace(f"install {extension.stem};", f"install '{extension}';")
    assert example.count("install '") == 2
    site.put("b.csv", "id,v\n1,b\n", on=2)
    site.run()
    opening = "attach 'a.duckdb' (read_only); use a" if name == "a.duckdb" else (site.root / name).read_text()
    site.write(
        "all.sql", f"set autoinstall_known_extensions = false; set extension_directory = 'own'; {example} {opening}"
    )
    queries = ["select v from f order by id", "select count(*) from f_history", "select count(*) from deliveries"]
    script = (
        f"import duckdb; duckdb.execute(open('all.sql').read()); print([duckdb.sql(q).fetchall() for q in {queries}])"
    )
    environment = os.environ | {"PYTHONPATH": str(WITH_HTTPFS)}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=site.root, env=environment, capture_output=True, text=True
    )
    assert done.stdout == "[[('b',), ('a',)], [(3,)], [(2,)]]\n", done.stderr


def test_results_are_saved_exactly_and_only_when_whole(site):
    site.feed()
    query = "select sum(9007199254740993::bigint) as n, 1.50 as d, 'a\rb' as s"
    site.call("sql", query, "-o", "out.parquet")
    assert pq.read_table(site.root / "out.parquet").to_pylist() == [
        {"n": 9007199254740993, "d": Decimal("1.50"), "s": "a\rb"}
    ]
    site.project.save(query, site.root / "out.csv")
    with pytest.raises(UsageError):
        site.project.save("select error('late') from range(9)", site.root / "out.csv")
    assert (site.root / "out.csv").read_bytes() == b'n,d,s\n9007199254740993,1.50,"a\rb"\n'
    assert not list(site.root.glob("draft*"))


def test_prompt_goes_on_after_an_error(site):
    site.feed()
    out, err = site.call(
        "sql", "--format", "csv", typed="select ';\n' = 'x'\n as a;\nfrom nope;\nselect count(*) n from f", code=2
    )
    assert out == "a\nfalse\nn\n0\n" and "nope" in err


@pytest.mark.skipif(
    not WITH_HTTPFS.exists() and "APPENDLOAD_CI" not in os.environ, reason=f"needs `make .tools/{WITH_HTTPFS.name}`"
)
def test_the_view_file_in_the_lake_is_attached_through_httpfs(site, minio_url):
    ours = Bucket(minio_url)
    site.feed(lake=ours.at("prod"))
    for on, text in enumerate(("id,v\n1,a\n2,a\n", "id,v\n1,b\n"), 1):
        site.put(f"{on}.csv", text, on=on)
        site.run()
    example = " ".join(line[5:] for line in site.project.views().splitlines()[:6] if line[:5] == "--   ")
    for extension in WITH_HTTPFS.glob("*/extensions/*/*.duckdb_extension"):
        example = example.replace(f"install {extension.stem};", f"install '{extension}';")
    attach = f"attach 's3://{ours.name}/prod/f/views.duckdb' as lake (read_only)"
    site.write(
        "all.sql", f"set autoinstall_known_extensions = false; set extension_directory = 'own'; {example} {attach}"
    )
    queries = ["select v from lake.f order by id", "select count(*) from lake.f_history"]
    script = (
        f"import duckdb; duckdb.execute(open('all.sql').read()); print([duckdb.sql(q).fetchall() for q in {queries}])"
    )
    environment = os.environ | {"PYTHONPATH": str(WITH_HTTPFS)}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=site.root, env=environment, capture_output=True, text=True
    )
    assert done.stdout == "[[('b',), ('a',)], [(3,)]]\n", done.stderr


def test_a_macro_that_is_bound_at_its_call_takes_any_time_and_no_more_times(site):
    others = "".join(f'[feeds.g{n}]\nsource = "in/*"\ncolumns = {{ id = "int", v = "string" }}\n' for n in range(4))
    site.feed(more=others)
    site.put("a.csv", "id,v\n1,old\n")
    site.put("b.csv", "id,v\n1,new\n", on=3)
    site.run()
    by_day = "select v from (values (date '2026-01-02'), (date '2026-01-04')) days(day), f_as_of(day) order by day"
    with site.project.connect() as many, duckdb.connect(site.lake / "f/views.duckdb", read_only=True) as stored:
        for db in (many, stored):
            assert db.execute(by_day).fetchall() == [("old",), ("new",)]
            with pytest.raises(duckdb.Error, match="f_as_of takes 1 time"):
                db.execute("from f_as_of('2026-01-02', '2026-01-04')").fetchall()
