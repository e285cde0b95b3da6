"""What other programs need of a table's metadata, beyond its current rows."""

import time

import pyarrow.parquet as pq
import pytest
from pyiceberg.table import StaticTable
from support.open_tables import Warehouse

from appendload.export.targets.open_table import delta, table

pytestmark = pytest.mark.slow


def published(site, kind, times, settings='partition_by = "day"'):
    out = Warehouse(site, kind)
    out.configure(settings)
    for on in range(1, times + 1):
        out.load(on, f"1,2026-01-01,{on}", "2,2026-01-02,same")
        out.publish()
    return out


def test_an_iceberg_overwrite_names_the_files_that_it_deletes(site):
    out = published(site, "iceberg", 2)
    entries = StaticTable.from_metadata(str(out.folder / "metadata/v2.metadata.json")).inspect.entries()
    assert sorted(entries["status"].to_pylist()) == [0, 1, 2]  # One stays, one is added and one is deleted.


def test_iceberg_keeps_every_snapshot_and_only_the_last_metadata_files(site):
    out = published(site, "iceberg", table.KEPT_VERSIONS + 2)
    assert len(out.stored("_appendload/")) == len(list(out.folder.glob("metadata/*.json"))) == table.KEPT_VERSIONS
    newest = StaticTable.from_metadata(str(out.folder / f"metadata/v{table.KEPT_VERSIONS + 2}.metadata.json"))
    assert newest.scan(snapshot_id=newest.snapshots()[0].snapshot_id).to_arrow().sort_by("id")["v"][0].as_py() == "1"
    assert len(newest.metadata.metadata_log) < table.KEPT_VERSIONS


def test_a_delta_checkpoint_has_tombstones(site, monkeypatch):
    monkeypatch.setattr(delta, "CHECKPOINT_EVERY", 1)
    [checkpoint] = published(site, "delta", 2).folder.glob("_delta_log/*1.checkpoint.parquet")
    assert len(pq.read_table(checkpoint)["remove"].drop_null()) == 1


def test_delta_keeps_its_commits_for_those_who_follow_them(site):
    out = published(site, "delta", 3, 'keep_snapshots = "1s"')
    time.sleep(1.1)
    out.publish()
    assert len(list(out.folder.glob("_delta_log/*.json"))) == 3 and len(out.stored("data/")) == 1


@pytest.mark.parametrize("kind", ["iceberg", "delta"])
def test_a_folder_made_in_the_console_is_empty(site, bucket, kind):
    out = Warehouse(site, kind, bucket())
    out.bucket.put("out/", b"")
    out.configure()
    out.load(1, "1,2026-01-01,a")
    assert out.check()["rows"] == 1
