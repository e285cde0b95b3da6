"""`expire` frees space and changes no current row. What would need the rows that went is refused or reported."""

import os
import shutil

import duckdb
import pytest
from support.expiry import AT, RULE, expire, history
from support.faults import Crash, CrashAt, faulty_project
from support.model_driver import view_file
from support.servers import Bucket
from support.site import Site
from support.stored_bytes import holding

from appendload import DataError, UsageError


def test_nothing_expires_unless_both_are_asked_for(site):
    history(site, 'key = ["id"]')
    before = site.stored()
    assert expire(site)["bytes_freed"] == 0 and site.stored() == before
    site.feed(RULE)
    site.run()
    site.project.compact()
    would = expire(site, dry_run=True)
    assert (would["raw_copies"], would["rows"]) == (2, 1) and site.stored() == before


def test_old_copies_and_outranked_rows_go(site):
    history(site)
    site.project.compact()
    same = ("f", "deliveries", "f_as_of('2026-01-15')", "f_changes('2026-01-15', '2026-01-31')")
    before = site.views(same)
    done = expire(site)
    assert (done["raw_copies"], done["rows"], done["horizon"][:10]) == (2, 1, "2026-01-15")
    assert site.views(same) == before and holding(site.lake, "outdated") == []
    assert not site.run().outcomes and site.findings() == []
    assert site.project.verify(deep=True, rebuild=True)["ok"]
    stored = site.stored()
    assert expire(site)["bytes_freed"] == 0 and site.stored() == stored


@pytest.mark.slow
def test_the_past_before_the_horizon_is_an_error_everywhere(site):
    site.feed(RULE)
    site.put("02.csv", "id,v\n1,outdated\n2,never-restated\n", on=2)
    site.run()
    cursor, [(then,)] = site.project.changes("f")["cursor"], site.rows("select now()::varchar")
    history(site)
    expire(site)
    for query in ("from f_as_of('2026-01-02')", "from f_changes('2026-01-02', '2026-01-31')"):
        with pytest.raises(UsageError, match="expired"):
            site.rows(query)
        with view_file(site) as db, pytest.raises(duckdb.Error, match="expired"):
            db.execute(query).fetchall()
    with view_file(site) as db:
        assert db.execute("select id, v from f order by id").fetchall() == site.rows()
    with pytest.raises(UsageError, match="expired"):
        site.rows(known_at=then)
    with pytest.raises(DataError, match=r"(?i)start again"):
        site.project.changes("f", cursor)


def test_a_recent_cursor_goes_on(site):
    history(site)
    cursor = site.project.changes("f")["cursor"]
    expire(site)
    site.put("20.csv", "id,v\n1,new\n", on=20)
    site.run()
    assert site.project.changes("f", cursor)["rows"].to_pylist() == [{"_change": "update", "id": 1, "v": "new"}]


@pytest.mark.parametrize(
    ("rule", "left"),
    [
        ('mode = "snapshot"', [2, 9]),
        ('mode = "window"\nwindow = "id"', [0, 2, 9]),
        ("deleted_when = \"v = 'D'\"", [0, 2, 4, 5, 9]),
    ],
)
def test_a_late_file_still_loses(site, rule, left):
    site.feed(RULE + rule)
    site.put("02.csv", "id,v\n2,a\n4,a\n9,a\n", on=2)
    site.put("04.csv", "id,v\n2,b\n9,b\n" + "3,D\n" * ("deleted" in rule), on=4)
    site.put("05.csv", "id,v\n9,c\n" + "2,c\n" * ("snapshot" in rule), on=5)
    site.run()
    assert expire(site)["rows"] >= 2
    site.put("03.csv", "id,v\n0,late\n3,late\n5,late\n9,late\n", on=3)
    site.run()
    assert [row[0] for row in site.rows()] == left and (9, "c") in site.rows()


def test_a_copy_stays_while_its_data_is_damaged(site):
    history(site, 'key = ["id"]\nkeep = { raw = "5d" }')
    [data] = site.lake.glob("f/data/*01-02/*")
    data.write_bytes(data.read_bytes().replace(b"PAR1", b"PAR2", 1))
    [done] = site.project.expire(at=AT)
    assert done["exit_code"] == 1 and "--repair" in done["error"] and len(list(site.lake.glob("f/raw/*/*"))) == 3


def test_a_retraction_is_refused_only_if_it_needs_what_went(site):
    history(site)
    expire(site)
    with pytest.raises(DataError, match=r"02\.csv that have expired"):
        site.project.retract("f", "03.csv", reason="wrong")
    site.project.retract("f", "19.csv", reason="wrong")
    site.project.retract("f", "02.csv", reason="wrong")
    assert site.rows() == [(1, "second"), (3, "second")]


def test_a_new_key_is_an_error_until_the_rows_are_back(site):
    history(site, 'key = ["id"]\nkeep = { history = "5d" }')
    expire(site)
    site.feed('key = ["id", "v"]')
    with pytest.raises(UsageError, match="Put key"):
        site.rows()
    site.project.reprocess()
    assert len(site.rows()) == 5


def test_reprocess_says_what_it_cannot_read(site):
    history(site)
    expire(site)
    site.feed(RULE, 'id = "int"\nv = { type = "string", nulls = ["third"] }')
    report = site.project.reprocess()
    assert [outcome.file for outcome in report.outcomes] == ["19.csv"] and "02.csv" in " ".join(report.warnings)
    assert site.rows() == [(1, "second"), (2, "never-restated"), (3, None)]


@pytest.mark.parametrize(("correction", "found"), [("1,mended\n3,mended\n", []), ("3,mended\n", ["expired"])])
def test_a_correction_that_needs_what_went_is_a_finding(site, correction, found):
    site.feed(RULE + 'received_at = "%Y%m%d"')
    site.put("20260102.csv", "id,v\n1,outdated\n2,a\n", on=2)
    site.put("20260103.csv", "id,v\n1,second\n3,second\n", on=3)
    site.run()
    expire(site)
    site.put("20260103.csv", f"id,v\n{correction}", on=21)
    assert bool(site.run().warnings) == bool(found) and site.findings() == found


@pytest.mark.slow
def test_thinned_loads_raise_no_false_alarm(site):
    site.feed(RULE + 'mode = "window"\nwindow = "n"', 'id = "int"\nn = "int"')
    for on, gone in ((2, ()), (3, range(1, 30)), (4, (30, 31, 32, 199))):
        kept = (n for n in range(200) if n not in gone and (on < 4 or not 0 < n < 30))
        site.put(f"{on}.csv", "id,n\n" + "".join(f"{n},{n}\n" for n in kept), on=on)
    site.run()
    assert site.findings() == []
    assert expire(site)["rows"] > 300 and site.findings() == []


@pytest.mark.slow
def test_leftovers_go_after_a_day(site):
    history(site, 'key = ["id"]')
    old, new = (site.write(f"lake/f/data/received_at=2026-01-01/{name}.parquet", "left") for name in ("old", "new"))
    for path in [old, *site.lake.glob("f/raw/*/*")]:
        os.utime(path, (0, 0))
    assert expire(site)["leftovers"] == 1 and not old.exists() and new.exists()
    assert site.project.verify(deep=True)["ok"]


@pytest.mark.slow
def test_the_command_prints_bytes_and_refuses_the_future(site):
    history(site)
    assert "only with --dry-run" in site.call("expire", "--at", "2999-01-01", code=2)[1]
    assert "would drop 3 raw copies" in site.call("expire", "--at", "2999-01-01", "--dry-run")[0]
    raw = site.project.status()["feeds"][0]["bytes"]["raw"]
    assert "dropped 2 raw copies, 1 outranked row, and freed" in site.call("expire", "--at", AT)[0]
    assert raw > site.project.status()["feeds"][0]["bytes"]["raw"] == len("id,v\n3,third\n")
    assert "13 bytes" in site.call("status")[0]
    assert "it has expired" in site.call("explain", "f", "--file", "02.csv")[0]


@pytest.mark.parametrize("age", ["6m", "soon", "-1d"])
def test_an_age_that_could_be_misread_is_refused(site, age):
    site.feed(f'keep = {{ raw = "{age}" }}')
    with pytest.raises(UsageError, match="Write months as days"):
        site.project.expire()


@pytest.mark.slow
def test_old_versions_on_a_versioned_bucket_go_too(site, minio_url):
    bucket = Bucket(minio_url, versioned=True)
    history(site, lake=bucket.at("lake"))
    before = site.rows()
    expire(site)
    versions = bucket.s3.list_object_versions(Bucket=bucket.name)
    keys = [version["Key"] for version in versions["Versions"]]
    assert sum("/raw/" in key for key in keys) == 1 and sum("/data/" in key for key in keys) == 3
    assert all("/views-asked/" in marker["Key"] for marker in versions.get("DeleteMarkers", ()))
    assert site.rows() == before and site.project.verify(deep=True)["ok"]


@pytest.mark.slow
@pytest.mark.parametrize("side", ["before", "after"])
def test_crash_at_every_write(tmp_path, side, monkeypatch):
    for module in ("expire.expire", "expire.space", "store.removal"):
        monkeypatch.setattr(f"appendload.{module}.each", lambda work, items, _: map(work, items))
    start = Site(tmp_path / "start")
    start.put("01.csv", "id,v\n1,outdated\n5,covered\n9,outdated\nx,rejected\n")
    start.put("04.csv", "id,v\n4,a\n9,a\n", on=4)
    history(start, RULE + 'mode = "window"\nwindow = "id"\nmax_bad_rows = 1')
    start.project.compact()
    clean = Site(shutil.copytree(start.root, tmp_path / "clean"))
    faulty_project(clean, counter := CrashAt()).expire(at=AT)
    same, thinned = ("f", "f_as_of('2026-01-15')", "deliveries"), ("f_versions", "f_rejects")
    assert counter.passed >= 30

    for moment in range(side == "after", counter.passed, 2):
        site = Site(shutil.copytree(start.root, tmp_path / str(moment)))
        with pytest.raises(Crash):
            faulty_project(site, CrashAt(moment)).expire(at=AT)
        assert site.views(same) == start.views(same), moment
        expire(site)
        assert site.views(thinned) == clean.views(thinned) and holding(site.lake, "outdated", "rejected\n") == []
        assert site.project.verify(deep=True)["ok"], moment
