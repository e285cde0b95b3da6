"""One suite for every store, and races on MinIO, whose conditional writes are real."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.servers import Bucket
from support.site import BY_NAME

from appendload import StoreError
from appendload.config import Location
from appendload.store import Changed, Missing, open_store
from appendload.store.s3 import PART


@pytest.fixture(params=["folder", "moto", "minio"])
def store(request, tmp_path):
    if request.param == "folder":
        return open_store(Location(url="store"), "store", tmp_path)
    bucket = Bucket(request.getfixturevalue(f"{request.param}_url"))
    return open_store(Location(url=f"s3://{bucket.name}", endpoint_url=bucket.endpoint), "root/", tmp_path)


def test_create_is_refused_the_second_time(store):
    assert [store.create("a/b", content) for content in (b"first", b"second")] == [True, False]
    assert store.read("a/b") == b"first"


def test_what_is_not_there(store, tmp_path):
    assert store.names("a/") == store.list() == store.peek() == []
    store.delete("a/b")
    for read in (store.read, lambda key: store.download(key, tmp_path / "copy")):
        with pytest.raises(Missing, match="a/b"):
            read("a/b")


def test_listings(store):
    keys = ["a/1", "a/2 &<é+%20>", "a/deep/3", "ab"]
    for key in keys:
        store.create(key, key.encode())
    assert store.names("a/") == ["1", "2 &<é+%20>"]
    for versions in (False, True):
        assert [(one.key, one.size) for one in store.list("a", versions=versions)] == [
            (k, len(k.encode())) for k in keys
        ]
    store.delete("a/1")
    assert [one.key for one in store.list("a/")] == keys[1:3] and store.list()[0].modified.tzinfo


@pytest.mark.parametrize("size", [0, PART + 1])
def test_upload_and_download(store, tmp_path, size):
    first, second = tmp_path / "first", tmp_path / "second"
    first.write_bytes(content := os.urandom(size))
    second.write_bytes(content + b"more")
    store.upload("a", first)
    store.upload("a", second)
    [listed] = store.list()
    assert store.download(listed, tmp_path / "copy") == hashlib.sha256(content).hexdigest()
    assert (tmp_path / "copy").read_bytes() == content
    store.upload("a", second, replace=True)
    with pytest.raises(Changed):
        store.download(listed, tmp_path / "copy")


@pytest.mark.parametrize("store", ["folder", "minio"], indirect=True)
def test_a_race_has_one_winner(store, tmp_path):
    for number in range(4):
        (tmp_path / str(number)).write_bytes(bytes([number]) * (PART + 1))
    with ThreadPoolExecutor(20) as pool:
        for key in "abc":
            won = list(pool.map(store.create, [key] * 20, (bytes([number]) for number in range(20))))
            assert won.count(True) == 1 and store.read(key) == bytes([won.index(True)])
        list(pool.map(lambda number: store.upload("big", tmp_path / str(number)), range(4)))
    assert (big := store.read("big")) == big[:1] * (PART + 1)


def test_processes_race_on_an_empty_minio_lake(site, minio_url):
    supplier, ours = Bucket(minio_url), Bucket(minio_url)
    for number in range(1, 13):
        supplier.put(f"202601{number:02}.csv", f"id,v\n0,{number}\n{number},a\n".encode())
    supplier.put("20251231.csv", b"id,v\n" + b"".join(b"%d,%s\n" % (-n, b"x" * 900) for n in range(1, 20_001)))
    site.feed(BY_NAME, source=supplier.at("*.csv"), lake=ours.at(""))
    racers = [site.start("run") for _ in range(3)]
    assert [(racer.communicate()[0], racer.returncode)[1] for racer in racers] == [0] * 3
    assert site.rows("select count(*), (select v from f where id = 0) from f_versions") == [(20_024, "12")]
    assert len(site.entries("load")) == 13 and site.project.verify(deep=True)["ok"]


def test_a_store_that_ignores_conditions_is_refused(site, bucket, requests):
    site.feed(lake=(ours := bucket()).at(""))
    site.put("a.csv", "id,v\n1,a\n")
    requests.hook = lambda operation, given: given.pop("IfNoneMatch", None)
    assert "ignores conditional writes" in site.run(code=3).errors[0]
    assert ours.listing() == ["appendload.json"]
    with pytest.raises(StoreError):
        site.project._lake.prepare()


def test_local_objects_are_synced_before_their_entry_is_written(site, monkeypatch):
    synced, named, link, fsync = set(), [], os.link, os.fsync

    def watched_link(source, target):
        if ".tmp" not in Path(target).parts:
            assert Path(source).stat().st_ino in synced
            assert all(folder.stat().st_ino in synced for path in named for folder in path.parents[:2])
            synced.discard(Path(target).parent.stat().st_ino)
            named.append(Path(target))
        link(source, target)

    monkeypatch.setattr(os, "link", watched_link)
    monkeypatch.setattr(os, "fsync", lambda descriptor: (synced.add(os.fstat(descriptor).st_ino), fsync(descriptor)))
    site.feed()
    site.put("a.csv", "id,v\n1,a\n")
    site.run(workers=1)
    folders = [path.relative_to(site.lake).parts[1] for path in named[2:] if "_config" not in path.parts]
    assert folders == ["raw", "data", "ledger", "ledger", "ledger", "views-asked"]
