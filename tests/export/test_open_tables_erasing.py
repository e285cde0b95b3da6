"""The first publish after an erasure leaves nothing of the person in an Iceberg or Delta table's folder."""

from contextlib import suppress
from itertools import count

import pytest
from support.faults import WRITES, Crash
from support.open_tables import Warehouse
from support.servers import Bucket
from support.site import s3_error
from support.stored_bytes import has_any, holding

from appendload.export.targets.open_table import delta, steps
from appendload.store.folder import SCRATCH, FolderStore

pytestmark = pytest.mark.slow
ANN = "ann@example.org"


@pytest.fixture(params=["iceberg", "delta"])
def out(site, request):
    warehouse = Warehouse(site, request.param)
    warehouse.configure()
    warehouse.load(1, f"1,2026-01-01,{ANN}", "2,2026-01-01,bo", "3,2026-01-02,cy")
    return warehouse


def erase(out):
    assert out.site.project.erase("f", {"v": ANN}, reason="request 12")["finished"]


def with_her(out):
    if not out.bucket:
        return holding(out.folder, ANN)
    s3, name = out.bucket.s3, out.bucket.name
    versions = [(one["Key"], one["VersionId"]) for one in s3.list_object_versions(Bucket=name)["Versions"]]
    bodies = ((key, s3.get_object(Bucket=name, Key=key, VersionId=version)["Body"].read()) for key, version in versions)
    return [key for key, body in bodies if has_any(body, [ANN])]


def crash(*arguments):
    raise Crash


@pytest.mark.parametrize("view", ["f", "w"])
def test_she_leaves_files_statistics_partition_values_and_checkpoints(out, view, monkeypatch):
    monkeypatch.setattr(delta, "CHECKPOINT_EVERY", 1)
    out.site.write("views/w.sql", "select id, day, v from f")
    out.configure('partition_by = "v"', view=view)
    out.publish()
    out.load(2, "3,2026-01-02,changed")
    out.publish()
    assert {path.parent.name for path in with_her(out)} >= {"data", "_appendload"}
    erase(out)
    assert out.check()["rows"] == 2 and with_her(out) == []
    assert not out.publish()["committed"]


def test_she_leaves_old_snapshots_although_no_current_row_changes(out):
    out.site.write("views/w.sql", "select id, day, v from f where day < '2026-02-01'")
    out.configure(view="w")
    out.publish()
    out.load(2, f"1,2026-02-01,{ANN}")
    assert out.check()["rows"] == 2 and with_her(out)
    erase(out)
    assert out.check()["rows"] == 2 and with_her(out) == []


def test_later_publishes_are_incremental_and_keep_snapshots_again(out):
    out.publish()
    erase(out)
    out.publish()
    for on in (2, 3):
        before = out.stored("data/")
        out.load(on, f"1,2026-01-01,{ANN}", f"3,2026-01-02,{on}")
        assert out.check()["partitions"] == 1 and out.stored("data/") > before
    assert with_her(out) == []


@pytest.mark.parametrize("store", ["folder", "minio"])
def test_she_leaves_what_a_killed_first_publish_wrote(out, store, request, monkeypatch):
    if store == "minio":
        out.bucket = Bucket(request.getfixturevalue("minio_url"), versioned=True)
        out.configure()
    with monkeypatch.context() as killed, pytest.raises(Crash):
        killed.setattr(steps, "_commit", crash)
        out.publish()
    assert with_her(out)
    erase(out)
    assert out.check()["rows"] == 2 and with_her(out) == []


def test_she_leaves_a_half_copied_file(out):
    out.publish()
    out.site.write(f"out/{SCRATCH}/half", ANN)
    erase(out)
    assert out.check()["rows"] == 2 and with_her(out) == []


@pytest.mark.parametrize("point", range(3, 11, 2))
def test_the_next_publish_finishes_for_a_killed_one(out, point, monkeypatch):
    out.publish()
    erase(out)
    writes = count()

    def dying(real):
        def write(store, *arguments, **options):
            is_dead = store.root == out.folder and next(writes) >= point
            return crash(store) if is_dead else real(store, *arguments, **options)

        return write

    with monkeypatch.context() as killed, suppress(Crash):
        for name in WRITES:
            killed.setattr(FolderStore, name, dying(getattr(FolderStore, name)))
        out.publish()
    assert next(writes) > point
    assert out.check()["rows"] == 2 and with_her(out) == []


def test_erasing_the_last_row_needs_the_flag(out):
    out.site.write("views/w.sql", "select id, day, v from f where id = 1")
    out.configure(view="w")
    out.publish()
    erase(out)
    assert "--allow-empty" in out.refusal(1)
    assert out.check(allow_empty=True)["rows"] == 0 and with_her(out) == []


@pytest.mark.parametrize("versioned", [True, False])
def test_a_publisher_that_may_not_list_old_versions_fails_until_it_may(out, bucket, requests, versioned):
    out.bucket = bucket(versioned)
    out.configure()
    out.publish()
    erase(out)

    def denied(operation, given):
        if operation == "ListObjectVersions":
            raise s3_error(403, "AccessDenied")

    requests.hook = denied
    for _ in range(2):
        assert ("s3:ListBucketVersions" in (out.publish(3 * versioned)["error"] or "")) == versioned
    requests.hook = None
    assert out.check()["rows"] == 2 and with_her(out) == []
