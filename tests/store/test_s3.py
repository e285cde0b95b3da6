"""Bucket to bucket, on moto's server."""

import os
import subprocess
import sys

import pytest
from support.site import BY_NAME, REPOSITORY, Site, s3_error


def test_bucket_to_bucket_with_odd_keys(site, bucket):
    supplier, ours = bucket(), bucket()
    names = ["20260101 é+%2F[1].csv", "../x//20260102.csv"]
    for name, body in zip(names, (b"id,v\n1,old\n2,only\nx,bad\n", b"id,v\n1,new\n"), strict=True):
        supplier.put(f"out/{name}", body)
    supplier.put("out/folder/", b"")
    site.feed(BY_NAME + "max_bad_rows = 1", source=supplier.at("out/**"), lake=ours.at("prod"))
    site.run()
    assert site.rows("select id, v, _file from f order by id") == [(1, "new", names[1]), (2, "only", names[0])]
    assert site.project.connect().execute("select value from f_rejects").fetchall() == [("x",)]
    assert b"id,v\n1,new\n" in [ours.get(key) for key in ours.listing("prod/f/raw/")]
    assert all(key.startswith("prod/") and ".." not in key and "//" not in key for key in ours.listing())


def test_listings_are_paged(site, bucket, requests):
    supplier, ours = bucket(), bucket()
    for number in range(5):
        supplier.put(f"{number}.csv", f"id,v\n{number},a\n".encode())
    requests.hook = lambda operation, given: given.update(MaxKeys=2) if operation.startswith("List") else None
    site.feed(source=supplier.at("*.csv"), lake=ours.at(""))
    site.run()
    assert site.rows("select count(*) from f") == [(5,)]
    assert any("KeyMarker" in given for _, given in requests)
    assert any("ContinuationToken" in given for _, given in requests)


def test_versioned_bucket_gives_every_version_in_order(site, bucket):
    supplier = bucket(versioned=True)
    for value in "ABBA":
        supplier.put("a.csv", f"id,v\n1,{value}\n".encode())
    site.feed(source=supplier.at("*.csv"))
    assert sorted(outcome.status for outcome in site.run().outcomes) == ["loaded", "loaded", "loaded", "repeat"]
    assert site.rows() == [(1, "A")]
    assert site.run().outcomes == []


@pytest.mark.parametrize("refused", ["ListObjectVersions", "VersionId"])
def test_latest_version_loads_where_older_ones_are_not_permitted(site, bucket, requests, refused):
    def refuse(operation, given):
        if refused == operation or refused in given:
            raise s3_error(403, "AccessDenied")

    supplier = bucket(versioned=True)
    for value in "AB":
        supplier.put("a.csv", f"id,v\n1,{value}\n".encode())
    requests.hook = refuse
    site.feed(source=supplier.at("*.csv"))
    site.run()
    assert site.rows("select v from f_versions") == [("B",)]
    requests.hook = None
    site.run()
    assert site.rows("select count(*), (select v from f) from f_versions") == [(2, "B")]


def test_overwrite_after_the_listing_is_never_taken_for_the_listed_version(site, bucket, requests):
    supplier = bucket()
    supplier.put("a.csv", b"id,v\n1,A\n")
    requests.hook = lambda operation, _: operation == "GetObject" and supplier.put("a.csv", b"id,v\n1,B\n")
    site.feed(source=supplier.at("*.csv"))
    site.run()
    assert site.statuses() == []


def test_each_side_has_its_own_identity(site, bucket, requests, monkeypatch):
    supplier, ours = bucket(), bucket()
    supplier.put("a.csv", b"id,v\n1,a\n")
    keys = site.write("keys", "[ours]\naws_access_key_id = OURKEY\naws_secret_access_key = hunter2\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(keys))
    role = "arn:aws:iam::123456789012:role/reader"
    source = supplier.at("*.csv", f', role_arn = "{role}", requester_pays = true')
    site.feed(source=source, lake=ours.at("", ', profile = "ours"'))
    project = site.project
    assert project.run().exit_code == 0
    assert project._lake.store._store._client._get_credentials().access_key == "OURKEY"
    assert [given["RoleArn"] for operation, given in requests if operation == "AssumeRole"] == [role]
    reads = [given for name, given in requests if given.get("Bucket") == supplier.name and name[:3] in ("Get", "Lis")]
    assert [given["RequestPayer"] for given in reads] == ["requester"] * 2
    assert not any(b"hunter2" in ours.get(key) for key in ours.listing())


def test_empty_prefix_shows_what_the_bucket_has(site, bucket):
    supplier = bucket()
    supplier.put("reports/a.csv", b"")
    site.feed(source=supplier.at("report/*.csv"))
    assert "reports/a.csv" in site.run().warnings[0]


def test_localstack_script_and_config(moto_url, monkeypatch):
    monkeypatch.setenv("LOCALSTACK_URL", moto_url)
    for _ in range(2):
        subprocess.run([sys.executable, REPOSITORY / "localstack/seed.py"], check=True, env=os.environ)
        site = Site(REPOSITORY / "localstack")
        site.run()
        assert site.rows("select count(*), sum(units)::int from sales") == [(4, 33)]
