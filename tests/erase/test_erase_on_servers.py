"""Erasure on a versioned bucket, in a database feed and on a cluster."""

import os
from pathlib import Path

import pytest
from support.people import ANN, HERS, PEOPLE, erase, everywhere, ids_in, people
from support.servers import Bucket
from support.stored_bytes import has_any, holding


def versions_holding(bucket, *texts):
    found = []
    for item in bucket.s3.list_object_versions(Bucket=bucket.name)["Versions"]:
        body = bucket.s3.get_object(Bucket=bucket.name, Key=item["Key"], VersionId=item["VersionId"])["Body"].read()
        found += [item["Key"]] * has_any(body, texts)
    return found


@pytest.mark.parametrize("server", ["moto", "minio"])
def test_old_versions_and_every_machines_cache_lose_her(site, server, request, monkeypatch, tmp_path):
    bucket = Bucket(request.getfixturevalue(f"{server}_url"), versioned=True)
    everywhere(site, lake=bucket.at("lake"))
    for key in bucket.listing("lake/f/cache/"):  # As a sweep of the cache does, which leaves old versions.
        bucket.s3.delete_object(Bucket=bucket.name, Key=key)
    here, there = Path(os.environ["APPENDLOAD_CACHE_DIR"]), tmp_path / "another machine"
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("APPENDLOAD_CACHE_DIR", str(there))
        long_lived = site.project
        long_lived.sql("from f_versions")
    assert ids_in(site) == [1, 2, 3, 4] and holding(here, ANN) and versions_holding(bucket, ANN)

    assert erase(site)["finished"]
    assert versions_holding(bucket, *HERS) == [] and holding(here, *HERS) == [] and holding(there, ANN)
    assert long_lived.sql("select id from f order by id")["id"].to_pylist() == [2, 3, 4]
    assert holding(there, *HERS) == [] and site.project.verify(deep=True, rebuild=True)["ok"]


def test_a_locked_object_is_named_and_goes_once_it_is_free(site, minio_url):
    bucket = Bucket(minio_url)
    bucket.name += "-locked"
    bucket.s3.create_bucket(Bucket=bucket.name, ObjectLockEnabledForBucket=True)
    site.feed(columns=PEOPLE, lake=bucket.at("lake"))
    site.put("a.csv", people(f"1,{ANN},1", "2,bo@example.org,2"))
    site.run()
    [raw] = bucket.listing("lake/f/raw/")
    bucket.s3.put_object_legal_hold(Bucket=bucket.name, Key=raw, LegalHold={"Status": "ON"})
    done = erase(site)
    assert not done["finished"] and list(done["not_removed"]) == [f"s3://{bucket.name}/{raw}"]
    assert ids_in(site) == [2] and not site.project.verify()["ok"]
    bucket.s3.put_object_legal_hold(Bucket=bucket.name, Key=raw, LegalHold={"Status": "OFF"})
    site.run()
    assert versions_holding(bucket, ANN) == [] and site.project.verify()["ok"]


@pytest.mark.parametrize("watermark", ["", 'watermark = "n"\nlookback = 5'])
def test_a_table_that_still_has_her_adds_nothing(site, pg, watermark):
    pg.execute(f"create table t as select * from (values (1, '{ANN}', 9), (2, 'bo', 2)) as rows(id, email, n)")
    site.feed(f'key = ["id"]\n{watermark}', PEOPLE, source='{ database = "${SHOP_URL}", table = "t" }')
    site.run()
    erase(site)
    assert not site.run().outcomes
    pg.execute("insert into t values (3, 'cy', 10)")
    site.run()
    assert ids_in(site) == [2, 3] and holding(site.lake, ANN) == []
    assert not watermark or site.project.audit("f")["ok"]


@pytest.mark.slow
def test_workers_apply_erasures(site):
    from distributed import LocalCluster

    site.feed(columns=PEOPLE)
    site.put("a.csv", people(f"1,{ANN},1", "7,before@example.org,1", "2,bo@example.org,2"))
    site.run()
    erase(site)
    site.put("b.csv", people(f"7,{ANN},1", "3,cy@example.org,2"), on=2)
    with LocalCluster(
        n_workers=1, host="127.0.0.1", processes=False, protocol="tcp", dashboard_address=None
    ) as cluster:
        site.run(dask=cluster.scheduler_address)
        assert site.project.reprocess(all=True, dask=cluster.scheduler_address).exit_code == 0
    assert ids_in(site) == [2, 3, 7] and holding(site.lake, ANN) == [] and site.project.verify(deep=True)["ok"]


@pytest.mark.parametrize("form", ["iceberg", "delta"])
def test_the_next_publish_leaves_no_snapshot_with_her(site, form, minio_url):
    bucket = Bucket(minio_url, versioned=True)
    site.feed(columns=PEOPLE, more=f'[publish.out]\nfrom = "f"\n{form} = {bucket.at("table")}\npartition_by = "n"')
    site.put("a.csv", people(f"1,{ANN},1", "2,bo@example.org,2"))
    for day in (1, 2):
        site.run()
        assert site.project.publish()[0]["committed"]
        site.put("b.csv", people(f"1,before@example.org,{day}"), on=day + 1)
    erase(site)
    assert versions_holding(bucket, ANN)
    assert [(one["rows"], one["committed"]) for _ in range(2) for one in site.project.publish()] == [
        (1, True),
        (1, False),
    ]
    assert versions_holding(bucket, "ann@exam", "before@exam") == []
