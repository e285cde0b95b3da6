"""The lake knows its config: an outdated one writes nothing, and an address is enough to read."""

import json
import shutil

import duckdb
import pytest
from support.faults import Crash, CrashAt, faulty_project
from support.site import BY_NAME, REPOSITORY, Site, ids

import appendload
from appendload import AppendloadError, Project, UsageError, times
from appendload.store import Denied
from appendload.tabular import plain

SNAPSHOTS = BY_NAME + 'mode = "snapshot"\n'


def upsert_then_snapshots(site, more=""):
    site.feed(BY_NAME + more)
    site.put("20260101.csv", ids(1, 2))
    site.put("20260102.csv", ids(2, 3), on=2)
    site.run()
    between = times.now()
    site.feed(SNAPSHOTS + more)
    site.run()
    return between


def records(site):
    return sorted(site.lake.glob("_config/*.json"))


@pytest.mark.parametrize("method", ["run", "expire", "compact", "reprocess", "materialize", "publish"])
def test_an_outdated_config_writes_nothing(site, method):
    upsert_then_snapshots(site)
    site.feed(BY_NAME)
    before = site.stored()
    with pytest.raises(UsageError, match=r"(?s)moved past.*mode.*config --adopt"):
        getattr(site.project, method)()
    assert site.stored() == before and len(records(site)) == 2


@pytest.mark.slow
def test_an_outdated_config_reads_and_can_be_adopted(site):
    upsert_then_snapshots(site)
    site.feed(BY_NAME)
    assert len(site.rows()) == 3 and "config --adopt" in "".join(site.call("sync", code=2))
    site.call("config", "--adopt")
    site.run()
    assert len(Project(lake=site.lake).sql("from f")) == 3


def test_known_at_uses_the_config_of_that_time(site):
    between = upsert_then_snapshots(site)
    assert (len(site.rows(known_at=between)), len(site.rows())) == (3, 2)


@pytest.mark.slow
def test_an_address_is_enough_to_read_and_not_to_write(site, tmp_path):
    site.write("views/total.sql", "select count(*) as n from f")
    upsert_then_snapshots(site)
    elsewhere, lake = Site(tmp_path / "elsewhere"), str(site.lake)
    assert json.loads(elsewhere.call("sql", "from total", "--lake", lake, "--json")[0]) == [{"n": 2}]
    for command in (["status"], ["explain", "f", "id=1"], ["verify"]):
        elsewhere.call(*command, "--lake", lake)
    assert appendload.connect(lake=lake).sql("select count(*) from f").fetchall() == [(2,)]
    with pytest.raises(UsageError):
        Project(lake=lake).run()


@pytest.mark.slow
def test_sql_from_a_lake_reads_nothing_else(site):
    secret = site.write("secret.csv", "a\nhidden\n")
    site.write("views/mine.sql", "select 1 as a")
    upsert_then_snapshots(site)
    text = records(site)[-1].read_text()
    records(site)[-1].chmod(0o644)
    records(site)[-1].write_text(text.replace("select 1 as a", f"from '{secret}'"))
    with pytest.raises(AppendloadError) as refused:
        Project(lake=site.lake).sql("from mine")
    assert "hidden" not in str(refused.value)


def test_no_secret_is_recorded(site, monkeypatch):
    monkeypatch.setenv("HOOK", "https://127.0.0.1/hunter2")
    target = '[publish.mart]\nfrom = "f"\ndatabase = "postgresql://me:hunter2@127.0.0.1/db"\ntable = "t"'
    site.feed(more=f'{target}\n[alerts]\nwebhook = "${{HOOK}}"')
    site.put("a.csv", ids(1))
    site.run()
    assert records(site) and not any(b"hunter2" in path.read_bytes() for path in records(site))


@pytest.mark.slow
def test_shards_that_start_together_under_a_new_config_all_succeed(site):
    upsert_then_snapshots(site)
    site.feed(SNAPSHOTS + "max_bad_rows = 1")
    for on in range(3, 9):
        site.put(f"2026010{on}.csv", ids(on), on=on)
    shards = [site.start("run", "--shard", f"{n}/4") for n in range(4)]
    assert [(shard.communicate()[1].count("Error"), shard.returncode) for shard in shards] == [(0, 0)] * 4
    assert site.rows() == [(8, "x")] and len(records(site)) == 3


@pytest.mark.slow
def test_a_loader_that_may_not_delete_changes_the_config(site):
    def never_deleting(name, arguments, call):
        if name == "delete":
            raise Denied("no deletes")
        return call()

    upsert_then_snapshots(site)
    site.feed(BY_NAME + "max_bad_rows = 1")
    assert faulty_project(site, never_deleting).run().exit_code == 0
    with duckdb.connect(site.lake / "f/views.duckdb", read_only=True) as db:
        assert db.execute("select count(*) from f").fetchall() == [(3,)]


@pytest.mark.slow
@pytest.mark.parametrize("fixture", ["v1", "v2"])
def test_an_old_lake_is_whole_wherever_its_first_write_dies(tmp_path, fixture):
    for moment in range(100):
        site = Site(shutil.copytree(REPOSITORY / "tests/lakes" / fixture, tmp_path / str(moment)))
        expected = json.loads((site.root / "answers.json").read_text())
        try:
            faulty_project(site, crash := CrashAt(moment)).config(adopt=True)
        except Crash:
            site.project.compact()
        with site.project.connect() as db:
            query = next(iter(expected))
            assert plain(db.execute(f"{query} order by all").fetchall()) == expected[query]
        if not crash.fired or moment > 9:
            break
    assert moment > 2 and records(site)


@pytest.mark.slow
def test_a_renamed_feed_keeps_its_history_erasures_and_cursors(site):
    site.feed()
    site.put("a.csv", ids(1, 2, 3))
    site.run()
    site.project.erase("f", {"id": 1}, reason="asked", allow_large=True)
    cursor = site.project.changes("f")["cursor"]
    (site.root / "in/a.csv").unlink()
    site.put("b.csv", ids(1, 4), on=2)
    config = site.root / "appendload.toml"
    config.write_text(config.read_text().replace("feeds.f", "feeds.g"))
    with pytest.raises(UsageError, match=r'formerly = \["f"\]'):
        site.project.run()
    config.write_text(config.read_text().replace("[feeds.g]", '[feeds.g]\nformerly = ["f"]'))
    site.run()
    assert site.rows("select id from g order by id") == [(2,), (3,), (4,)]
    assert site.project.changes("g", cursor)["rows"]["id"].to_pylist() == [4]
    with duckdb.connect(site.lake / "g/views.duckdb", read_only=True) as db:
        assert db.execute("select count(*) from g").fetchall() == [(3,)]


@pytest.mark.slow
def test_a_feed_is_dropped_only_when_it_is_out_of_the_config_and_confirmed(site):
    site.feed(more='[feeds.g]\nsource = "other/*"\ncolumns = { id = "int" }')
    site.write("other/a.csv", "id\n1\n")
    site.put("a.csv", ids(1))
    site.run()
    with pytest.raises(UsageError):
        site.project.drop("g", reason="gone", confirm=True)
    site.feed()
    assert " g" in site.call("status")[0]
    site.project.drop("g")
    assert list(site.lake.glob("g/data/*/*"))
    site.project.drop("g", reason="gone", confirm=True)
    assert not list(site.lake.glob("g/data/*/*")) and site.rows() == [(1, "x")]


@pytest.mark.slow
def test_a_slow_run_leaves_no_older_view_file_in_place(site):
    site.feed()
    site.put("a.csv", ids(1))
    overtaken = []

    def overtaking(name, arguments, call):
        if name == "upload" and arguments[0].endswith("views.duckdb") and not overtaken:
            site.put("b.csv", ids(2), on=2)
            overtaken.append(site.run())
        return call()

    faulty_project(site, overtaking).run()
    with duckdb.connect(site.lake / "f/views.duckdb", read_only=True) as db:
        assert overtaken and db.execute("select count(*) from f").fetchall() == [(2,)]
