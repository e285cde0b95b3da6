"""What a machine with an empty cache fetches from an S3 lake."""

import shutil

import pytest
from support.site import BY_NAME, ids

from appendload import StoreError
from appendload.query.checkpoints import writing
from appendload.store import blocks, open_lake

LOOK_UP = "select count(*), sum(length(v)) from f where id = 777"


@pytest.fixture
def lake(site, bucket, monkeypatch):
    monkeypatch.setattr(writing, "_GROUP_ROWS", 2048)
    monkeypatch.setattr(blocks, "BLOCK", 4096)
    site.feed(BY_NAME, lake=(ours := bucket()).at(""))
    for number in (1, 2):
        site.rows(f"copy (select n as id, md5(n || 'x{number}') as v from range(80000) t(n)) to '{site.root}/a.csv'")
        site.put(f"2026010{number}.csv", (site.root / "a.csv").read_text())
    site.run()
    empty_cache(site)
    return ours


def empty_cache(site):
    shutil.rmtree(site.project._lake._local_cache.folder)


def winners_of(site):
    return site.project._lake.store.list("f/cache/winners")[0]


@pytest.mark.parametrize("work", ["a look-up", "a run"])
def test_under_a_tenth_of_the_checkpoint_is_fetched(site, lake, requests, work):
    if work == "a run":
        site.put("20260103.csv", ids(5))
        site.run()
    assert site.rows(LOOK_UP) == [(1, 32)]
    asked = [one.get("Range") for _, one in requests if "/winners" in one.get("Key", "")]
    ends = [map(int, one.removeprefix("bytes=").split("-")) for one in asked]
    assert 0 < sum(last - first for first, last in ends) < winners_of(site).size / 10


def test_a_scan_fetches_it_once_and_a_connection_outlives_it(site, lake, requests):
    total = "select count(distinct v) from f"
    assert site.rows(total) == [(80000,)]
    requests.clear()
    assert site.rows(total) == [(80000,)]
    assert not [one for _, one in requests if "/winners" in one.get("Key", "")]
    empty_cache(site)
    with site.project.connect() as db:
        site.project._lake.store.delete(winners_of(site).key)
        assert db.execute(total).fetchall() == [(80000,)]


def test_a_damaged_part_is_an_error_once_and_never_a_wrong_row(site, lake):
    store, key = site.project._lake.store, winners_of(site).key
    store.upload(key, site.write("damaged", bytes(200) + store.read(key)[200:]), replace=True)
    query = "select count(*) from f where id = 1 and length(v) = 32"
    with pytest.raises(StoreError, match="Run again"):
        site.rows(query)
    assert site.rows(query) == [(1,)]


def test_locations_with_one_identity_share_a_client(site, bucket, monkeypatch):
    site.feed(lake=bucket().at(""))
    config = site.project._config
    first, second = (open_lake(config.lake, config.folder).store._store for _ in range(2))
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "another")
    assert first._client is second._client is not open_lake(config.lake, config.folder).store._store._client


def test_connecting_to_many_feeds_fetches_no_load(site, bucket, requests):
    feed = f'source = "in/*"\n{BY_NAME}mode = "window"\nwindow = "id"\ncolumns = {{ id = "int", v = "string" }}\n'
    site.write("appendload.toml", f"lake = {bucket().at('')}\n" + "".join(f"[feeds.f{n}]\n{feed}" for n in range(5)))
    for number, sent in enumerate([(1, 2, 3), (3, 4), (2, 4)], 1):
        site.project.compact(history=False)
        site.put(f"2026010{number}.csv", ids(*sent))
        site.run()
    empty_cache(site)
    requests.clear()
    with site.project.connect() as db:
        assert not [one for _, one in requests if "/data/" in one.get("Key", "")]
        assert db.execute("select id from f3 order by id").fetchall() == [(1,), (2,), (4,)]
