"""Many suppliers in one table, each kept apart from the others."""

import os
import subprocess
import sys

import duckdb
import pytest
from support.site import BY_NAME, HAS_OLD_DUCKDB, REPOSITORY, ids

from appendload import Project, UsageError

EACH = '"in/{supplier}/*.csv"'
SNAPSHOTS = BY_NAME + 'mode = "snapshot"\n'
BY_SUPPLIER = "select _supplier, id from f order by all"


def two_rules(site, **options):
    """`a` and `new` send snapshots, and `b` sends changes."""
    more = '[feeds.f.suppliers.b]\nmode = "upsert"\nread = { delimiter = ";" }\n' + options.pop("more", "")
    site.feed(SNAPSHOTS, source=EACH, more=more, **options)
    for supplier in ("a", "b", "new"):
        for number, text in ((1, ids(1, 2)), (2, ids(1))):
            site.put(f"{supplier}/2026010{number}.csv", text.replace(",", ";") if supplier == "b" else text)
    return [("a", 1), ("b", 1), ("b", 2), ("new", 1)]


@pytest.mark.slow
def test_every_view_and_way_to_an_answer_keeps_suppliers_apart(site):
    expected = two_rules(site)
    site.run()
    assert site.rows(BY_SUPPLIER) == expected
    views = site.views()
    for view in (*views, "f_restatements", "findings"):
        assert site.rows(f"select column_name from (describe from {view}) where column_name <> '_held'")[-1] == (
            "_supplier",
        )
    assert site.rows("select _supplier, deleted from f_restatements where deleted > 0 order by 1") == [
        ("a", 1),
        ("new", 1),
    ]
    site.project.views(site.root / "views.duckdb")
    site.project.compact()
    assert site.views() == views and site.project.verify(deep=True, rebuild=True)["ok"]

    site.put("later/20260101.csv", ids(7))
    site.run()
    expected.insert(3, ("later", 7))
    with duckdb.connect(site.root / "views.duckdb", read_only=True) as db:
        assert db.execute(BY_SUPPLIER).fetchall() == site.rows(BY_SUPPLIER) == expected
    if HAS_OLD_DUCKDB:
        opening = "import duckdb; db = duckdb.connect('views.duckdb', read_only=True)"
        script = f"{opening}; print(db.sql({BY_SUPPLIER!r}).fetchall())"
        old = os.environ | {"PYTHONPATH": str(REPOSITORY / ".tools/duckdb1")}
        assert (
            subprocess.check_output([sys.executable, "-c", script], cwd=site.root, env=old, text=True)
            == f"{expected}\n"
        )


def test_explain_status_and_publishing_know_the_supplier(site):
    expected = two_rules(site, more='[publish.t]\nfrom = "f"\ndatabase = "duckdb:///t.duckdb"\ntable = "t"')
    site.put("a/20260103.csv", ids(2, "bad"))
    site.run(code=1)
    versions = site.project.explain("f", {"id": 2})["versions"]
    verdicts = [("a", "failed"), ("a", "covered"), ("b", "current"), ("new", "covered")]
    assert [(one["supplier"], one["verdict"]) for one in versions] == verdicts
    assert len(site.project.explain("f", {"id": 2, "_supplier": "b"})["versions"]) == 1
    [feed] = site.project.status(supplier="a")["feeds"]
    assert (feed["loaded"], feed["failed"]) == (2, 1) and feed["failures"][0]["supplier"] == "a"
    assert "  new  snapshot" in site.call("status", "--html", "page.html")[0]
    assert site.project.publish()[0]["rows"] == 4
    with duckdb.connect(site.root / "t.duckdb") as db:
        assert db.execute("select _supplier, id from t order by all").fetchall() == expected


def test_a_change_for_one_supplier_makes_only_its_loads_stale(site):
    two_rules(site)
    site.run()
    two_rules(site, more='[feeds.f.suppliers.a]\ncolumns.v = { expr = "_supplier || year(_received_at)" }')
    assert site.rows("select distinct _supplier from deliveries where stale") == [("a",)]
    assert site.project.reprocess(supplier="b").outcomes == []
    assert {one.supplier for one in site.project.reprocess().outcomes} == {"a"}
    assert site.rows("select distinct v from f order by 1") == [("a2026",), ("x",)]
    assert site.project.verify(rebuild=True)["ok"]


def test_a_run_can_take_one_supplier_and_refuses_one_that_nobody_knows(site):
    two_rules(site)
    site.call("run", "--supplier", "new")
    assert site.rows(BY_SUPPLIER) == [("new", 1)]
    with pytest.raises(UsageError, match=r'no supplier "nwe". Did you mean "new"'):
        site.project.run(supplier="nwe")


def test_an_outage_of_one_suppliers_source_stops_no_other(site, bucket):
    theirs = bucket()
    expected = two_rules(site, more=f"[feeds.f.suppliers.far]\nsource = {theirs.at('*.csv')}")
    theirs.s3.delete_bucket(Bucket=theirs.name)
    [error] = site.run(code=3).errors
    assert error.startswith("f: supplier far: ") and site.rows(BY_SUPPLIER) == expected


def test_two_suppliers_may_have_the_very_same_file_in_their_own_buckets(site, bucket):
    buckets = {"a": bucket(), "b": bucket()}
    tables = (f"[feeds.f.suppliers.{name}]\nsource = {one.at('*.csv')}\n" for name, one in buckets.items())
    site.write("appendload.toml", '[feeds.f]\nkey = ["id"]\ncolumns = { id = "int", v = "string" }\n' + "".join(tables))
    for one in buckets.values():
        one.put("same.csv", ids(1).encode())
    site.run()
    assert site.rows(BY_SUPPLIER) == [("a", 1), ("b", 1)] and site.run().outcomes == []
    with pytest.raises(UsageError, match="several files"):
        site.project.retract("f", "same.csv", reason="wrong")
    site.project.retract("f", "b/same.csv", reason="wrong")
    assert site.rows(BY_SUPPLIER) == [("a", 1)]


@pytest.mark.parametrize("before", ['"in/**"', '"in/a/*.csv"'])
@pytest.mark.parametrize("after", [EACH, '"${INBOX:-in}/{supplier}/*.csv"', '"in/{supplier}"'])
@pytest.mark.slow
def test_a_feed_gains_suppliers_with_no_second_copy(site, before, after):
    site.feed(SNAPSHOTS, source=before)
    for name, text in (("a/20260101", ids(1, 2)), ("a/20260102", ids(1)), ("b/20260102", ids(1, 3))):
        site.put(f"{name}.csv", text)
    site.run()
    site.feed(SNAPSHOTS, source=after)
    assert site.rows(BY_SUPPLIER)[0] == ("a", 1)
    site.put("a/20260102.csv", ids(4), on=2)
    site.run()
    assert site.rows(BY_SUPPLIER) == [("a", 4), ("b", 1), ("b", 3)] and len(site.entries("delivery")) == 4
    assert site.project.check() == []


def test_a_feeds_source_can_become_one_suppliers_own(site):
    site.feed(source='"in/a/*.csv"')
    site.put("a/1.csv", ids(1))
    site.run()
    site.feed(source='"other/{supplier}/*"', more='[feeds.f.suppliers.acme]\nsource = "in/a/*.csv"')
    assert site.run().outcomes == [] and site.rows(BY_SUPPLIER) == [("acme", 1)]


def test_history_that_fits_no_supplier_is_found_and_can_be_given_to_one(site):
    site.feed(source='"in/*.csv"')
    site.put("1.csv", ids(1))
    site.run()
    site.feed(source=EACH)
    site.put("a/2.csv", ids(1), on=2)
    assert 'formerly = "default"' in site.run().warnings[0]
    assert site.rows(BY_SUPPLIER) == [("a", 1), ("default", 1)]
    site.feed(source=EACH, more='[feeds.f.suppliers.a]\nformerly = "default"')
    assert site.rows(BY_SUPPLIER) == [("a", 1)] and site.project.check() == []


def test_settings_under_a_misspelled_name_are_found(site):
    site.feed(source=EACH, more='[feeds.f.suppliers.DE]\nread = { date_order = "dmy" }')
    site.put("de/1.csv", ids(1))
    assert 'those of "de" are read without its settings' in site.run().warnings[0]


def test_a_supplier_who_stops_is_named_even_with_no_schedule(site):
    site.feed(BY_NAME, source=EACH)
    for name in ("quiet/20260101", "quiet/20260102", "quiet/20260103", "steady/20260103", "steady/20260105"):
        site.put(f"{name}.csv", ids(1))
    site.run()
    assert site.project.check() == []
    site.put("steady/20260107.csv", ids(1))
    site.run()
    assert [(one["check_name"], one["supplier"]) for one in site.project.check()] == [("missing", "quiet")]


def test_a_suppliers_name_stays_text(site):
    name = "o'neil \x1b[31m{{x}}"
    site.feed(source=EACH)
    site.put(f"{name}/1.csv", ids(1, "bad"))
    site.put(f"{name}/2.csv", ids(1))
    printed = [*site.call("run", code=1), *site.call("status"), *site.call("check", code=1)]
    assert "\x1b" not in "".join(printed) and site.rows(BY_SUPPLIER) == [(name, 1)]


def test_only_a_run_needs_a_sources_variables(site, monkeypatch):
    site.feed(source='"${INBOX}/*.csv"')
    site.put("a.csv", ids(1))
    with monkeypatch.context() as loader:
        loader.setenv("INBOX", "in")
        site.run()
    assert site.rows() == [(1, "x")] and site.project.check() == [] and site.project.verify()["ok"]
    with pytest.raises(UsageError, match="INBOX"):
        site.project.run()


@pytest.mark.parametrize(
    ("own", "said"),
    [
        ('key = ["v"]', "key, which belongs to the feed"),
        ('columns.id = "string"', "type of id"),
        ("columns.ib = { aliases = ['x'] }", 'Did you mean "id"'),
        ('read = { date_order = "ymd" }', "feeds.f.suppliers.a.read.date_order: must be"),
        ('mode = "window"', "feeds.f.suppliers.a: mode"),
        ('source = { database = "sqlite:///a", table = "t" }', "a feed of its own"),
    ],
)
def test_a_mistake_in_a_suppliers_settings_is_named(site, own, said):
    site.feed(source=EACH, more=f"[feeds.f.suppliers.a]\n{own}")
    with pytest.raises(UsageError, match=said):
        Project(site.root)


@pytest.mark.parametrize("source", ['"in/us/*.csv"', EACH])
def test_a_new_supplier_never_takes_over_the_feeds_history(site, source, monkeypatch):
    monkeypatch.setenv("FAR", "in/far")
    site.feed(SNAPSHOTS, source='"in/us/*.csv"')
    site.put("us/20260101.csv", ids(1, 2))
    site.run()
    site.feed(SNAPSHOTS, source=source, more='[feeds.f.suppliers.far]\nsource = "${FAR}/*.csv"')
    site.put("far/20260102.csv", ids(3))
    site.run()
    assert site.rows("select id from f order by id") == [(1,), (2,), (3,)]
    monkeypatch.delenv("FAR")
    assert "supplier far" in site.run(code=3).errors[0]


def test_a_renamed_folder_is_found_and_formerly_mends_it(site):
    site.feed('received_at = "%Y%m%d"', source=EACH)
    site.put("acme/20260101.csv", ids(1, 2))
    site.run()
    (site.root / "in/acme").rename(site.root / "in/acme_ltd")
    assert 'formerly = "acme"' in site.run().warnings[0]
    site.feed('received_at = "%Y%m%d"', source=EACH, more='[feeds.f.suppliers.acme_ltd]\nformerly = "acme"')
    assert site.rows(BY_SUPPLIER) == [("acme_ltd", 1), ("acme_ltd", 2)] and site.findings() == []


def test_supplier_inside_a_variable_is_refused(site, monkeypatch):
    monkeypatch.setenv("SOURCE", "in/{supplier}/*")
    for source in ('"${SOURCE}"', '"${UNSET:-in/{supplier}/*}"'):
        site.feed(source=source)
        with pytest.raises(UsageError):
            site.run()


def test_one_date_order_for_two_suppliers_is_found_until_each_shows_or_says_its_own(site):
    rule, columns = 'key = ["id"]\nread = { date_order = "mdy" }', 'id = "int"\nday = "date"'
    site.feed(rule, columns, EACH)
    for supplier, dates in (("us", ["03/04/2026", "03/14/2026"]), ("de", ["03.04.2026"]), ("iso", ["2026-04-03"])):
        site.put(f"{supplier}/a.csv", "id,day\n" + "".join(f"{n},{text}\n" for n, text in enumerate(dates)))
    [warning] = site.run().warnings
    assert "supplier de: the dates of de/a.csv could be read in two ways" in warning
    site.feed(rule, columns, EACH, more='[feeds.f.suppliers.de]\nread = { date_order = "mdy" }')
    assert site.findings() == []


def test_the_snapshots_glob_may_leave_out_the_suppliers_folder(site):
    site.feed(BY_NAME + 'snapshots = "full/*.csv"', source='"in/{supplier}/**"')
    site.put("us/daily/20260101.csv", ids(1, 2))
    site.put("us/full/20260102.csv", ids(1))
    site.run()
    assert site.rows(BY_SUPPLIER) == [("us", 1)]


def test_a_supplier_can_take_back_deleted_when(site):
    rule, own = 'key = ["id"]\ndeleted_when = "v = \'x\'"', "[feeds.f.suppliers.a]\ndeleted_when = false"
    site.feed(rule, source='"in/{supplier}/*"', more=own)
    site.put("a/1.csv", ids(1))
    site.put("b/1.csv", ids(2))
    site.run()
    assert site.rows() == [(1, "x")]
