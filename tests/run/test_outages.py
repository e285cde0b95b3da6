"""Faults of a store are retried, named, and never taken for bad data."""

import io
import zipfile

import pytest
from botocore.response import StreamingBody
from support.servers import free_port
from support.site import s3_error

from appendload import StoreError
from appendload.store.s3 import S3Store

OTHER = '[feeds.other]\nsource = "in/*"\ncolumns = { id = "int" }'


pytestmark = pytest.mark.usefixtures("pauses")


def failing(error, operation, part=""):
    def hook(called, given):
        if called == operation and part in given.get("Key", ""):
            raise error

    return hook


def test_an_outage_backs_off_and_leaves_the_delivery_pending(site, bucket, requests, pauses):
    site.feed(lake=bucket().at(""))
    site.put("a.csv", "id,v\n1,a\n")
    requests.hook = failing(s3_error(503, "SlowDown"), "PutObject", "/data/")
    assert "Gave up after 10 tries" in site.run(code=3).errors[0]
    assert len(pauses) == 9 and pauses[3] > 2 * pauses[0] and sum(pauses) > 30
    assert site.statuses() == [("a.csv", "pending")]
    requests.hook = None
    site.run()
    assert site.rows() == [(1, "a")]


def test_a_body_that_ends_early_is_fetched_again(site, bucket, monkeypatch, pauses):
    def short_once(store, listed):
        reply = real(store, listed)
        return reply if pauses else reply | {"Body": StreamingBody(io.BytesIO(b"id,v\n1,a\n"), reply["ContentLength"])}

    (supplier := bucket()).put("a.csv", b"id,v\n1,a\n2,a\n")
    site.feed(source=supplier.at("*"))
    real = S3Store._get_listed
    monkeypatch.setattr(S3Store, "_get_listed", short_once)
    site.run()
    assert len(pauses) == 1 and site.rows() == [(1, "a"), (2, "a")]


def test_an_unreachable_supplier_does_not_stop_the_others(site):
    site.feed(source=f'{{ url = "s3://gone/*", endpoint_url = "http://127.0.0.1:{free_port()}" }}', more=OTHER)
    site.put("a.csv", "id\n1\n")
    assert "s3://gone/ could not be reached" in site.run(code=3).errors[0]
    assert site.rows("select id from other") == [(1,)]


@pytest.mark.parametrize(
    ("status", "code", "operation", "advice"),
    [
        (403, "AccessDenied", "GetObject", "Grant s3:GetObject"),
        (403, "AccessDenied", "PutObject", "Grant s3:PutObject"),
        (403, "AccessDenied", "ListObjectsV2", "Grant s3:ListBucket"),
        (400, "ExpiredToken", "ListObjectVersions", "expired. Renew them"),
    ],
)
def test_a_refusal_names_what_is_needed(site, bucket, requests, pauses, status, code, operation, advice):
    (both := bucket()).put("in/a.csv", b"id,v\n1,a\n")
    site.feed(source=both.at("in/*"), lake=both.at("lake"))
    requests.hook = failing(s3_error(status, code), operation, "in/" * (operation == "GetObject"))
    try:
        said = site.run(code=3).errors[0]
    except StoreError as error:  # The lake itself is out of reach.
        said = str(error)
    assert advice in said and not pauses


def test_wrong_keys_and_a_missing_bucket_on_a_real_server(site, minio_url, monkeypatch):
    site.feed(lake=f'{{ url = "s3://not-made", endpoint_url = "{minio_url}" }}')
    assert "the bucket does not exist. Create it" in site.call("run", code=3)[1]
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    said = site.call("status", code=3)[1]
    assert "credentials are wrong" in said and "hunter2" not in said


def test_names_from_a_supplier_stay_text(site):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr("../../escaped.csv", "id,v\n100,a\n")
        members.writestr(f"{site.root}/absolute\x1b[2J.csv", "id,v\n101,a\n")
    names = [
        "a..b/c../up.csv",
        "'); drop view f; --.csv",
        'a"b\\c.csv',
        "\x1b]0;title\x07\nline.csv",
        "/".join(["é" * 120] * 4),
        "[*].csv",
    ]
    for number, name in enumerate(names):
        site.put(name, f"id,v\n{number},\x1b[31m'\n\x1b[0m,bad\n".encode())
    site.put("members.zip", archive.getvalue())
    site.feed('key = ["id"]\nmax_bad_rows = 1')
    said = [*site.call("run"), *site.call("sql", "from f, f_rejects"), *site.call("explain", "f", "id=3")]
    assert "title" in said[1] and not {"\x1b", "\x07"} & set("".join(said))
    assert site.rows("select _file from f order by id") == [(name,) for name in [*names, "members.zip", "members.zip"]]
    assert sorted(path.name for path in site.root.iterdir()) == [".appendload", "appendload.toml", "in", "lake"]
    assert all(str(path).isascii() and str(path).isprintable() for path in site.stored())
    assert site.project.verify(deep=True, rebuild=True)["feeds"][0]["leftovers"] == []
