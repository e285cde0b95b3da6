"""The ledger's numbered commits: races, losses, packs, and what a day's work costs."""

import re
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest
from support.faults import faulty_project
from support.site import BY_NAME, REPOSITORY, Site, ids

from appendload import DataError
from appendload.ledger import Ledger
from appendload.sources.files import FileSource


def note(number):
    return f"{number:x}.reconciled.json", {"kind": "reconciled", "began_at": str(number)}


@pytest.fixture
def retracted(site):
    """Its last commit is a retraction."""
    site.feed(BY_NAME)
    site.put("20260101.csv", "id,v\n1,right\n")
    site.put("20260102.csv", "id,v\n1,wrong\n")
    site.run()
    site.project.retract("f", "20260102.csv", reason="wrong")
    return site


def test_ten_racers_all_commit_and_each_name_is_written_once(site):
    site.feed()

    def race(racer):
        ledger = Ledger(site.project._lake, "f")
        return [ledger.append(name, entry | {"by": racer})["by"] for name, entry in map(note, range(racer, racer + 20))]

    with ThreadPoolExecutor(10) as pool:
        seen = list(pool.map(race, range(10)))
    log = Ledger(site.project._lake, "f").log
    names = Counter(name for number in range(1, log.number + 1) for name in log.read(number))
    assert len(names) == 29 and set(names.values()) == {1}
    for racer, winners in enumerate(seen):
        assert winners == [log.entries()[note(number)[0]]["by"] for number in range(racer, racer + 20)]


def test_an_outcome_is_not_written_for_a_racers_copy_with_other_bytes(site):
    site.feed()
    ours, theirs = (Ledger(site.project._lake, "f") for _ in range(2))
    copied = {"kind": "delivery", "delivery": "d", "file": "a.csv"}
    theirs.append("d.delivery.json", copied | {"sha256": "theirs"})
    ours.add("d.delivery.json", copied | {"sha256": "ours"})
    ours.add_load({"kind": "load", "delivery": "d", "number": 1, "contract": "c"})
    ours.commit()
    assert ours.names == ["d.delivery.json"] and ours.waiting.disputed == {"d"}


@pytest.mark.parametrize("harm", ["lost", "emptied", "changed"])
@pytest.mark.parametrize("place", [0, -1], ids=["first", "last"])
def test_a_damaged_commit_fails_the_query_and_is_put_back_from_its_copy(retracted, place, harm):
    path = sorted(retracted.lake.glob("f/ledger/*.jsonl"))[place]
    if harm == "lost":
        path.unlink()
    else:
        path.write_text(path.read_text().replace("written_at", "written_on") if harm == "changed" else "")
    with pytest.raises(DataError, match=path.name):
        retracted.rows()
    assert retracted.project.run().exit_code == 1 and not retracted.project.verify()["ok"]
    assert retracted.project.verify(repair=True)["ok"] and retracted.rows() == [(1, "right")]


def test_a_live_view_file_fails_on_a_lost_commit(retracted):
    script = retracted.project.views()
    sorted(retracted.lake.glob("f/ledger/*.jsonl"))[-1].unlink()
    with duckdb.connect() as db, pytest.raises(duckdb.Error, match="lacks a commit"):
        db.execute(f"{script}; from f").fetchall()


def test_a_commit_that_is_lost_with_its_copy_can_be_given_up(retracted):
    for path in retracted.lake.glob("f/ledger/log-*"):
        if path.name.startswith(sorted(retracted.lake.glob("f/ledger/*.jsonl"))[-1].stem):
            path.write_text("junk")
    give_up_the_lost_commit(retracted)
    assert retracted.project.verify(repair=True)["ok"] and retracted.rows() == [(1, "wrong")]


def give_up_the_lost_commit(site):
    [damage] = site.project.verify(repair=True)["feeds"][0]["damage"]
    cache, line = re.search(r"remove (\S+) and give the commit this one line: (.*)", damage["advice"]).groups()
    shutil.rmtree(cache, ignore_errors=True)
    site.write(damage["object"], line + "\n")


@pytest.mark.parametrize("lost", ["f/ledger", "f"])
def test_a_ledger_that_is_lost_whole_is_not_taken_for_a_new_feed(retracted, lost):
    shutil.rmtree(retracted.lake / lost)
    with pytest.raises(DataError, match="is missing"):
        retracted.rows()
    assert retracted.project.sync()["exit_code"] == 1 and not (retracted.lake / "f/ledger").exists()
    give_up_the_lost_commit(retracted)
    assert retracted.project.sync()["exit_code"] == 0 and retracted.rows() == [(1, "wrong")]


def test_the_files_of_a_commit_that_is_given_up_are_loaded_again(site):
    site.feed()
    for number in (1, 2, 3):
        before = set(site.lake.glob("f/ledger/log-*"))
        site.put(f"{number}.csv", ids(number))
        site.project.sync()
        if number == 2:
            lost = set(site.lake.glob("f/ledger/log-*")) - before
    for path in lost:
        path.unlink()
    give_up_the_lost_commit(site)
    site.project.sync()
    assert site.rows("select id from f order by id") == [(1,), (2,), (3,)]


def test_a_damaged_ledger_hides_no_other_feeds_findings(site):
    site.feed(more='[feeds.g]\nsource = "other/*.csv"\ncolumns = { id = "int" }')
    site.put("a.csv", ids(1))
    site.write("other/a.csv", "id\nx\n")
    site.write("checks/own.sql", "from g")
    site.project.sync()
    min(site.lake.glob("f/ledger/*.jsonl")).unlink()
    found = {(finding["feed"], finding["check_name"]) for finding in site.project.sync()["findings"]}
    assert found == {("f", "lost"), ("g", "failed")}


def test_an_emptied_data_object_is_the_lakes_fault(site):
    site.feed()
    site.put("a.csv", ids(1))
    site.project.sync()
    next(site.lake.glob("f/data/*/*")).write_bytes(b"")
    with pytest.raises(DataError, match="verify --deep --repair"):
        site.rows()
    assert [finding["check_name"] for finding in site.project.sync()["findings"]] == ["lost"]


def test_a_listing_that_a_second_one_contradicts_is_not_remembered(site, monkeypatch):
    site.feed()
    site.put("a.csv", ids(1))
    site.put("b.csv", ids(2))
    site.project.sync()
    path, aside, list_files = site.root / "in/b.csv", site.root / "b.csv", FileSource.list_files
    path.rename(aside)
    with monkeypatch.context() as patch:
        patch.setattr(FileSource, "list_files", lambda source: (list_files(source), aside.rename(path))[0])
        site.project.sync()
    assert site.entries("seen") == []
    path.unlink()
    site.project.sync()
    assert len(site.entries("seen")) == 1


def test_the_next_run_writes_a_copy_that_a_crash_left_unwritten(retracted):
    (copy := sorted(retracted.lake.glob("f/ledger/*.copy"))[-1]).unlink()
    retracted.run()
    assert copy.exists()


def test_packs_give_the_same_entries_and_may_go_at_any_time(site):
    site.feed()
    expected = []
    for first, last in ((0, 40), (40, 45), (45, 50)):
        ledger = Ledger(site.project._lake, "f")
        expected += [ledger.append(*note(number)) for number in range(first, last)]
        ledger.log.tidy(always_pack=True)
    packs = Ledger(site.project._lake, "f").log.packs
    assert [(pack.first, pack.last) for pack in packs] == [(1, 40), (41, 50)]
    for pack in packs:
        assert Ledger(site.project._lake, "f").entries() == expected
        (site.lake / pack.key).write_text("junk")
    assert Ledger(site.project._lake, "f").entries() == expected


def test_what_an_older_release_writes_after_the_upgrade_is_found_and_taken_in(tmp_path):
    site = Site(shutil.copytree(REPOSITORY / "tests/lakes/v1", tmp_path / "v1"))
    site.project.compact()
    site.write(
        "lake/f/ledger/ab.reconciled.json", '{"kind": "reconciled", "began_at": "x", "written_at": "2026-01-01"}'
    )
    assert not site.project.verify("f")["ok"]
    assert site.project.verify("f", repair=True)["ok"] and len(site.entries("reconciled")) == 1


def operations(site, act):
    seen = []
    act(faulty_project(site, lambda name, arguments, call: (seen.append((name, *arguments[:1])), call())[1]))
    return seen


def test_an_idle_sync_and_a_query_of_a_long_ledger_read_none_of_its_entries(site):
    site.feed()
    for number in range(110):
        site.put(f"{number}.csv", ids(number))
    assert site.project.sync()["exit_code"] == 0
    site.project.compact(history=False)
    for act in (lambda project: project.sync(), lambda project: project.sql("from f")):
        seen = operations(site, act)
        assert len(seen) <= 12 and not [one for one in seen if one[0] in ("create", "upload") or "log-" in str(one)]
    for pack in site.lake.glob("f/cache/ledger-*"):
        pack.write_text("junk")
    sorted(site.lake.glob("f/ledger/*.jsonl"))[0].unlink()
    assert site.rows("select count(*) from f") == [(110,)] and site.project.sync()["exit_code"] == 0
    with pytest.raises(DataError, match="is missing"):
        site.rows("from deliveries")


def test_a_sync_that_was_well_still_sees_what_changes(site):
    site.feed()
    site.put("a.csv", ids(1))
    site.put("b.csv", ids(2))
    assert [site.project.sync()["exit_code"] for _ in range(2)] == [0, 0]
    (site.root / "in/b.csv").unlink()
    site.project.sync()
    assert len(site.entries("seen")) == 1
    next(site.lake.glob("f/data/*/*")).unlink()
    assert "lost" in [finding["check_name"] for finding in site.project.sync()["findings"]]


def test_nothing_that_was_remembered_outlives_a_restored_ledger(site):
    site.feed(more="[tables.total]")
    site.write("views/total.sql", "select max(v) from f")
    site.put("a.csv", "id,v\n1,a\n")
    site.project.sync()
    backup = shutil.copytree(site.lake / "f/ledger", site.root / "backup")
    for value in ("b", "c"):
        shutil.rmtree(site.lake / "f/ledger")
        shutil.copytree(backup, site.lake / "f/ledger")
        site.put("b.csv", f"id,v\n1,{value}\n", on=2)
        site.project.sync()
        assert site.rows() == [(1, value)] and site.rows("from total") == [(value,)]
        site.project.compact()


@pytest.mark.parametrize("newer_is_removed", [True, False])
def test_neither_a_pack_nor_a_running_process_outlives_a_commit_that_was_replaced(site, newer_is_removed):
    site.feed()
    for number in range(10):
        site.put(f"{number}.csv", ids(number))
    site.run()
    shutil.copytree(site.lake, site.root / "standby")
    site.project.retract("f", "1.csv", reason="wrong")
    site.project.compact()
    running = Ledger(site.project._lake, "f")
    assert running.log.packed == running.number and running.entries()
    site.feed(lake='"standby"')
    site.project.retract("f", "2.csv", reason="wrong")
    site.feed()
    if newer_is_removed:
        shutil.rmtree(site.lake / "f/ledger")
    shutil.copytree(site.root / "standby/f/ledger", site.lake / "f/ledger", dirs_exist_ok=True)
    assert site.rows("select id from f where id in (1, 2)") == [(1,)]
    assert running.again().entries() == Ledger(site.project._lake, "f").entries() != running.entries()


def test_a_lost_feed_that_has_left_the_config_stops_no_other_and_can_be_dropped(retracted):
    shutil.rmtree(retracted.lake / "f")
    retracted.write("appendload.toml", 'lake = "lake"\n[feeds.g]\nsource = "other/*"\ncolumns = { id = "int" }')
    retracted.write("other/a.csv", "id\n1\n")
    retracted.run()
    retracted.project.drop("f", reason="It is lost", confirm=True)
    assert [path.name for path in retracted.lake.glob("_config/begun/*")] == ["g.feed"]


def test_an_idle_sync_notices_that_columns_have_changed_places(site):
    site.feed("read.header = false", 'a = "string"\nb = "string"')
    site.put("a.csv", "1,2\n")
    assert site.project.sync()["findings"] == []
    site.feed("read.header = false", 'b = "string"\na = "string"')
    assert [finding["check_name"] for finding in site.project.sync()["findings"]] == ["stale"]
