"""Archives, encryption, roles, public buckets, throttling and the stores that only look like S3."""

import gzip
import io
import json
import shlex

import pytest
from botocore.exceptions import ClientError
from support import places
from support.servers import Bucket
from support.site import day, ids, s3_error

from appendload import UsageError
from appendload.config import Location
from appendload.store import open_store, s3

pytestmark = pytest.mark.usefixtures("pauses")


def options_in(bucket, command):
    words = shlex.split(command)
    given = dict(word[2:].split("=", 1) for word in words if word.startswith("--") and "=" in word)
    assert words[:5] == ["aws", "s3api", "restore-object", "--bucket", bucket.name]
    return given


def test_an_archived_version_is_a_finding_until_it_is_restored(site, bucket, requests):
    supplier = bucket(versioned=True)
    supplier.put("a b.csv", b"id,v\n1,old\n")
    supplier.put("a b.csv", b"id,v\n1,new\n")
    old = supplier.s3.list_object_versions(Bucket=supplier.name)["Versions"][1]["VersionId"]

    def archived(operation, given):
        if operation == "GetObject" and given.get("VersionId") == old:
            raise s3_error(403, "InvalidObjectState")

    requests.hook = archived
    site.feed(source=supplier.at("*"))
    for _ in range(2):
        assert any("archived" in warning for one in site.run().outcomes for warning in one.warnings)
    [finding] = site.project.check()
    assert finding["check_name"] == "archived" and site.rows() == [(1, "new")]
    assert options_in(supplier, finding["command"]) == {"key": "a b.csv", "version-id": old}
    requests.hook = None
    site.run()
    assert site.findings() == [] and site.rows() == [(1, "new")] and len(site.statuses()) == 2


def test_an_archived_file_does_not_stop_the_others(site, bucket):
    (supplier := bucket()).put("a.csv", ids(1), StorageClass="GLACIER")
    supplier.put("b.csv", ids(2))
    site.feed(source=supplier.at("*"))
    assert "restore-object" in site.error()
    assert site.rows() == [(2, "x")] and site.findings() == ["archived"]
    site.project.accept("f", site.project.check()[0]["id"], reason="It can wait")
    site.run()
    supplier.s3.restore_object(Bucket=supplier.name, Key="a.csv", RestoreRequest={"Days": 7})
    site.run()
    assert len(site.rows()) == 2 and site.findings() == []


def test_an_archived_raw_copy_does_not_stop_verify_and_erase_names_it(site, bucket):
    site.feed(lake=(ours := bucket()).at(""))
    site.put("a.csv", "id,v\n1,ann@example.org\n2,b\n")
    site.run()
    [raw] = ours.listing("f/raw/")
    ours.put(raw, ours.get(raw), StorageClass="GLACIER")
    assert "1 archived object" in site.call("verify", "--deep", "--rebuild")[0]
    assert "restore-object" in "".join(site.call("erase", "f", "v=ann@example.org", "--reason", "asked", code=1))


def test_encryption_and_the_class_of_raw_copies(site, bucket, requests, monkeypatch):
    monkeypatch.setattr(s3, "PART", 5 << 20)
    settings = ', kms_key_id = "alias/lake", raw_storage_class = "STANDARD_IA"'
    site.feed(lake=(ours := bucket()).at("prod", settings))
    site.put("small.csv", ids(-1))
    site.put("large.csv", ids(*range(700_000)))
    site.run()
    site.project.compact()
    assert "CreateMultipartUpload" in [operation for operation, _ in requests]
    for key in ours.listing():
        stored = ours.s3.head_object(Bucket=ours.name, Key=key)
        assert (stored["ServerSideEncryption"], stored["SSEKMSKeyId"]) == ("aws:kms", "alias/lake"), key
        assert stored.get("StorageClass", "STANDARD") == ("STANDARD_IA" if "/raw/" in key else "STANDARD")


def test_a_refusal_shows_the_servers_reason_and_no_key(site, bucket, requests):
    reason = "User AKIAIOSFODNN7EXAMPLE is not authorized, with an explicit deny in a resource-based policy"
    answer = {"Error": {"Code": "AccessDenied", "Message": reason}, "ResponseMetadata": {"HTTPStatusCode": 403}}

    def policy(operation, given):
        if operation == "PutObject" and given.get("ServerSideEncryption") != "AES256":
            raise ClientError(answer, operation)

    ours, requests.hook = bucket(), policy
    site.put("a.csv", ids(1))
    site.feed(lake=ours.at(""))
    [error] = site.run(code=3).errors
    assert "explicit deny" in error and "server_side_encryption" in error and "AKIA" not in error
    site.feed(lake=ours.at("", ', server_side_encryption = "AES256"'))
    site.run()


def test_only_the_part_that_failed_is_sent_again(site, bucket, requests, monkeypatch):
    monkeypatch.setattr(s3, "PART", 5 << 20)
    ours, faults = bucket(), [s3_error(503, "SlowDown")] * 7

    def throttled(operation, given):
        if operation == "UploadPart" and given["PartNumber"] == 2 and faults:
            raise faults.pop()

    requests.hook = throttled
    store = open_store(Location(url=f"s3://{ours.name}", endpoint_url=ours.endpoint), "", site.root)
    store.upload("big", site.write("big", content := b"0123456789" * 1_200_000))
    assert sorted(given["PartNumber"] for operation, given in requests if operation == "UploadPart") == [1, *[2] * 8, 3]
    assert ours.get("big") == content


def test_aws_max_attempts(site, monkeypatch, pauses):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "12")
    site.feed(source='"s3://gone/*"')
    assert "after 12 tries" in site.run(code=3).errors[0] and len(pauses) == 11


def test_external_id(site, bucket, requests):
    (supplier := bucket()).put("a.csv", ids(1))
    site.feed(source=supplier.at("*", ', role_arn = "arn:aws:iam::123456789012:role/r", external_id = "acme-7"'))
    site.run()
    assert [given["ExternalId"] for operation, given in requests if operation == "AssumeRole"] == ["acme-7"]


def test_a_public_bucket_needs_no_credentials(site, minio_url, monkeypatch):
    (public := Bucket(minio_url)).put("a.csv", ids(1))
    allowed = {"Effect": "Allow", "Principal": "*", "Action": ["s3:GetObject", "s3:ListBucket"]}
    allowed["Resource"] = [f"arn:aws:s3:::{public.name}", f"arn:aws:s3:::{public.name}/*"]
    public.s3.put_bucket_policy(
        Bucket=public.name, Policy=json.dumps({"Version": "2012-10-17", "Statement": [allowed]})
    )
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    site.feed(source=public.at("*", ", anonymous = true"))
    site.run()
    assert site.rows() == [(1, "x")]


@pytest.fixture
def sent(monkeypatch):
    """Each request as botocore would send it. All are answered with an empty listing, and none leaves the process."""
    from botocore.awsrequest import AWSResponse
    from botocore.httpsession import URLLib3Session

    def send(session, request):
        requests.append(request)
        reply = AWSResponse(request.url, 200, {}, io.BytesIO())
        reply._content = b"<ListBucketResult/>"
        return reply

    requests = []
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setattr(URLLib3Session, "send", send)
    return requests


def test_an_access_point(site, sent):
    site.feed(source='"s3://arn:aws:s3:eu-west-1:123456789012:accesspoint/sales/out/*.csv"')
    site.run()
    assert (
        sent[0].url.startswith("https://sales-123456789012.s3-accesspoint.eu-west-1.")
        and "prefix=out%2F" in sent[0].url
    )


def test_a_directory_bucket_is_listed_by_folder(site, monkeypatch):
    from botocore.client import BaseClient

    def answer(client, operation, given):
        assert (operation, given["Prefix"]) == ("ListObjectsV2", "out/")
        facts = {"Size": 9, "LastModified": day(1), "ETag": "e"}
        return {"Contents": [{"Key": f"out/{name}", **facts} for name in ("sales_2.csv", "other.csv", "sales_1.csv")]}

    monkeypatch.setattr(BaseClient, "_make_api_call", answer)
    site.feed(source='"s3://fast--use1-az4--x-s3/out/sales_*.csv"')
    assert [one.file for one in site.run(dry_run=True).outcomes] == ["sales_1.csv", "sales_2.csv"]


def test_google_is_a_source_that_gets_no_signed_encoding_and_is_never_written_to(site, sent):
    store = open_store(Location(url="s3://ours", endpoint_url="https://storage.googleapis.com"), "", site.root)
    store.read("key")
    assert sent[0].headers["Accept-Encoding"] == "gzip" and b"accept-encoding" not in sent[0].headers["Authorization"]
    with pytest.raises(UsageError, match="not a lake"):
        store.create("key", b"bytes")


def test_intelligent_tiering_is_restored_without_days(site, bucket, requests):
    (supplier := bucket()).put("a.csv", ids(1))

    def archived(operation, given):
        if operation == "GetObject":
            error = s3_error(403, "InvalidObjectState")
            error.response["StorageClass"] = "INTELLIGENT_TIERING"
            raise error

    requests.hook = archived
    site.feed(source=supplier.at("*"))
    assert site.error().endswith("--restore-request '{}'")


def test_a_mistake_in_the_aws_settings_is_no_outage(site, bucket, monkeypatch):
    site.feed(source=bucket().at("*"))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(site.write("aws", "not a config")))
    with pytest.raises(UsageError, match="ConfigParseError"):
        site.run()


def test_an_object_with_no_content_length(site):
    with places.web(site.root / "web") as server:
        server.answer = lambda request: (200, {"Content-Length": None, "Content-Encoding": "gzip"}, body)
        body, location = gzip.compress(b"rows"), Location(url="s3://theirs", endpoint_url=server.url)
        open_store(location, "", site.root).download("a.csv", site.root / "copy")
    assert (site.root / "copy").read_bytes() == body
