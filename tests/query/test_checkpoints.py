"""Caches make things quicker, and never change an answer."""

import gc
import os
import shutil
import time
from collections import Counter

import pytest
from support.site import BY_NAME

from appendload import Project

WINDOW = 'key = ["id", "w"]\nreceived_at = "%Y%m%d"\nmode = "window"\nwindow = "w"'


def days(site, numbers):
    for number in numbers:
        site.put(f"202601{number:02}.csv", f"id,v\n0,day {number}\n{number},a\n")
    site.run(compact=False)


def plan(site, query="from f"):
    return site.project.connect().execute(f"explain {query}").fetchall()[0][1]


def ranks(site):
    return any(operator in plan(site) for operator in ("Window", "arg_max"))


def cached(site):
    return Counter(path.name.split("-")[0] for path in site.lake.glob("f/cache/*") if path.name != "memo.json")


def test_a_checkpoint_is_read_in_place_of_its_loads_and_built_from_the_last(site):
    site.feed(BY_NAME)
    days(site, [2, 3, 4])
    assert ranks(site)
    assert site.project.compact()[0]["built"] and not site.project.compact()[0]["built"]
    shutil.rmtree(site.lake / "f/data")
    days(site, [5])
    assert not ranks(site)
    assert site.project.compact(history=False)[0]["loads"] == 4
    days(site, [1])
    assert site.rows() == [(0, "day 5"), *((number, "a") for number in range(1, 6))]


def test_a_tombstone_in_a_checkpoint_outranks_a_late_file(site):
    site.feed(BY_NAME + "deleted_when = \"v = 'gone'\"")
    site.put("20260102.csv", "id,v\n1,a\n2,a\n")
    site.put("20260103.csv", "id,v\n1,gone\n")
    site.run()
    site.project.compact()
    site.put("20260101.csv", "id,v\n1,late\n3,late\n")
    site.run()
    assert site.rows() == [(2, "a"), (3, "late")]


def test_known_at_ignores_a_later_checkpoint(site):
    site.feed(BY_NAME)
    days(site, [1, 2])
    then = max(entry["written_at"] for entry in site.entries("load"))
    days(site, [3])
    site.project.compact()
    assert site.rows("select v from f where id = 0", known_at=then) == [("day 2",)]


@pytest.mark.parametrize("remote", [False, True])
def test_a_cursor_outlives_its_checkpoint_and_its_connection(site, bucket, remote):
    ours = bucket()
    site.feed(BY_NAME, lake=ours.at("") if remote else '"lake"')
    days(site, [1, 2])
    site.project.compact()
    db = site.project.connect()
    cursor = db.cursor()
    for key in ours.listing("f/cache/"):
        ours.s3.delete_object(Bucket=ours.name, Key=key)
    shutil.rmtree(os.environ["APPENDLOAD_CACHE_DIR"] if remote else site.lake / "f/cache")
    gc.collect()
    days(site, [3])  # This opens other files, which would take the numbers of any that had been closed.
    assert cursor.execute("select count(*), min(v) from f").fetchall() == [(3, "a")]
    assert db.execute("select v from f where id = 0").fetchall() == [("day 2",)]


@pytest.mark.parametrize("kind", ["winners", "checkpoint", "ledger"])
def test_a_damaged_cache_is_ignored_and_then_replaced(site, kind):
    site.feed(BY_NAME)
    days(site, range(1, 11))
    site.project.compact()
    expected = site.rows()
    [path] = site.lake.glob(f"f/cache/{kind}-*")
    good = path.read_bytes()
    path.write_bytes(good[:30] + bytes([good[30] ^ 1]) + good[31:])
    assert site.rows() == expected
    site.project.compact()
    assert path.read_bytes() == good


def test_old_caches_go_only_after_the_grace_period(site):
    site.feed(BY_NAME)
    for number in (9, 10, 11):
        days(site, range(1, number))
        assert site.project.compact()[0]["removed"] == 0
    assert cached(site) == dict.fromkeys(
        kinds := ("checkpoint", "winners", "ledger", "past", "intervals", "history"), 3
    )
    for path in site.lake.glob("f/cache/*"):
        os.utime(path, (time.time(), path.stat().st_mtime - 3700))
    assert site.project.compact()[0]["removed"] == 11
    assert cached(site) == dict.fromkeys(kinds, 1) | {"ledger": 2} and not ranks(site)


def test_a_run_compacts_only_when_it_pays(site):
    site.feed()
    for number in range(40):
        site.put(f"{number}.csv", f"id,v\n1,{number}\n")
    site.run(only="?.csv")
    site.call("run", "--no-compact", "--only", "[12]?.csv")
    site.run(compact=False, only="3[0-8].csv")
    assert not cached(site)["checkpoint"]
    site.run()
    assert cached(site)["checkpoint"] == cached(site)["winners"] == 1 and not cached(site)["past"]
    assert "needs no new checkpoint" in site.call("compact")[0]


@pytest.mark.parametrize("rule", [BY_NAME + 'mode = "snapshot"', WINDOW], ids=["snapshot", "window"])
def test_snapshots_and_windows_are_not_ranked(site, rule):
    site.feed(rule, 'id = "int"\nw = "int"')
    for number in (1, 2, 3):
        site.put(f"2026010{number}.csv", f"id,w\n{number},{number}\n{number + 1},{number + 1}\n")
    site.run()
    assert not ranks(site)
    assert site.rows("select w from f order by w") == [(1,), (2,), (3,), (4,)][0 if rule == WINDOW else 2 :]


def test_requests_do_not_grow_with_deliveries_or_with_other_feeds(site, bucket, requests, monkeypatch, tmp_path):
    supplier, ours = bucket(), bucket()
    other = '[feeds.other]\nsource = "in/*"\ncolumns = { id = "int" }'
    site.feed(source=supplier.at("*.csv"), lake=ours.at(""), more=other)
    counts = []
    for numbers in (range(9), range(9, 18)):
        for number in numbers:
            supplier.put(f"{number}.csv", f"id,v\n{number},a\n".encode())
        site.run(feeds="f")
        site.project.compact("f")
        monkeypatch.setenv("APPENDLOAD_CACHE_DIR", str(tmp_path / f"empty-{numbers.stop}"))
        requests.clear()
        assert site.run(feeds="f").outcomes == []
        assert site.rows("select count(*) from f") == [(numbers.stop,)]
        assert Project(site.root).connect("f").sql("select count(*) from f").fetchall() == [(numbers.stop,)]
        assert not any("other" in given.get("Prefix", "") for _, given in requests)
        counts.append(Counter(operation for operation, _ in requests))
    assert max(count.total() for count in counts) <= counts[0].total() + 1 < 30  # The ledger may have two packs.


def test_the_local_cache_saves_requests_and_keeps_to_its_limit(site, bucket, requests, monkeypatch):
    site.feed(lake=bucket().at(""))
    for number in range(5):
        site.put(f"{number}.csv", f"id,v\n{number},{os.urandom(400_000).hex()}\n")
    site.run()
    requests.hook = lambda operation, _: time.sleep(0.05 * (operation == "GetObject"))  # So that fetches overlap.
    query, folder = "select sum(length(v)) from f", os.environ["APPENDLOAD_CACHE_DIR"]
    for expected in (5, 0):
        requests.clear()
        assert site.rows(query) == [(4_000_000,)]
        assert sum(given.get("Key", "").endswith(".parquet") for _, given in requests) == expected
    shutil.rmtree(folder)
    monkeypatch.setenv("APPENDLOAD_CACHE_MB", "1")
    assert site.rows(query) == [(4_000_000,)]
    assert 0 < sum(entry.stat().st_size for entry in os.scandir(folder)) <= 1_000_000


@pytest.mark.slow
def test_a_query_spills_rather_than_dies(site):
    site.feed(BY_NAME)
    for number in (1, 2):
        site.put(f"2026010{number}.csv", "id,v\n" + "".join(f"{n},{n * number:060}\n" for n in range(600_000)))
    site.run(compact=False)
    db = site.project.connect()
    db.execute("set memory_limit = '100MB'; set threads = 1")
    assert db.execute("select count(*), sum(v::bigint) from f").fetchall() == [(600_000, 600_000 * 599_999)]


def test_many_threads_read_one_remote_file(site, bucket):
    site.feed("", "\n".join(f'c{n} = "int"' for n in range(6)), lake=bucket().at(""))
    rows = (",".join([str(n * 7919 % 1_000_003)] * 6) for n in range(300_000))
    site.put("a.csv", "c0,c1,c2,c3,c4,c5\n" + "\n".join(rows))
    site.run()
    db = site.project.connect()
    db.execute("set threads = 8; set enable_external_file_cache = false")
    expected = [(sum(n * 7919 % 1_000_003 for n in range(300_000)),) * 3]
    assert all(db.execute("select sum(c0), sum(c2), sum(c5) from f").fetchall() == expected for _ in range(30))
