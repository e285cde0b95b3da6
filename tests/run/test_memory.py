"""Memory follows the budget, a lack of it is never a supplier's fault, and dead processes leave nothing behind."""

import errno
import io
import os
import resource
import subprocess
import sys

import duckdb
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc
from support.reading import convert
from support.site import ids

from appendload import memory
from appendload.load.values import BatchConverter
from appendload.run.runner import default_workers

TEXT = "x" * 20_000


def written(write, rows, **options):
    write(pa.table({"id": range(rows), "v": [TEXT] * rows}), out := io.BytesIO(), **options)
    return out.getvalue()


def workbook(rows):
    book = openpyxl.Workbook()
    for row in [("id", "v"), *((n, TEXT) for n in range(rows))]:
        book.active.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


@pytest.mark.parametrize(
    "make",
    [
        lambda rows: written(pq.write_table, rows),
        lambda rows: written(pq.write_table, rows, use_dictionary=False, column_encoding={"v": "DELTA_BYTE_ARRAY"}),
        lambda rows: written(orc.write_table, rows, dictionary_key_size_threshold=1.0),
        workbook,
    ],
)
def test_repeated_long_text_is_read_in_small_batches(monkeypatch, make):
    real, sizes = BatchConverter.convert, []
    monkeypatch.setattr(
        BatchConverter, "convert", lambda self, cells: sizes.append(cells.values["v"].nbytes) or real(self, cells)
    )
    assert convert(make(3000)).rows == 3000
    assert max(sizes) < 20_000_000


@pytest.mark.parametrize(
    "fault",
    [
        pa.ArrowMemoryError("malloc of size 64 failed"),
        OSError("ZSTD decompression failed: Allocation error : not enough memory"),
        OSError(errno.ENOSPC, "No space left on device"),
    ],
)
def test_a_lack_of_memory_or_disk_in_a_reader_is_not_a_failed_delivery(site, monkeypatch, fault):
    def short(*arguments, **options):
        raise fault

    site.feed()
    site.put("a.parquet", written(pq.write_table, 1))
    with monkeypatch.context() as patch:
        patch.setattr(pq.ParquetFile, "iter_batches", short)
        assert "Nothing is lost" in site.run(code=3).errors[0]
    assert site.statuses() == [("a.parquet", "pending")]
    site.run()


@pytest.mark.slow
def test_two_gigabytes_of_repeated_text_load_under_a_cap(site):
    texts = pa.DictionaryArray.from_arrays(pa.repeat(0, 100_000), [TEXT])
    pq.write_table(pa.table({"id": pa.arange(0, 100_000), "v": texts}), site.write("in/a", b""), store_schema=False)
    site.feed()
    environment = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    site.call("run", env=environment, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20,) * 2))
    assert site.rows("select rows from deliveries") == [(100_000,)]


def test_the_budget_decides_threads_and_workers(site, monkeypatch):
    monkeypatch.setattr(memory, "cores", lambda: 16)
    monkeypatch.setattr(memory, "container_limits", lambda root: [2_000_000_000])
    site.feed()
    settings = "select current_setting('threads'), current_setting('memory_limit')"
    assert site.rows(settings) == [(4, "953.6 MiB")]
    site.feed(lake='"lake"\nmemory_limit = "512MiB"')
    assert site.rows(settings) == [(1, "256.0 MiB")]
    assert default_workers(site.project._config) == 1


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/", {"memory.max": "500"}),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "500", "c/memory.max": "1"}),
        ("3:cpu:/c\n4:memory:/a", {"memory/a/memory.limit_in_bytes": "500", "memory/c/memory.limit_in_bytes": "1"}),
    ],
)
def test_a_containers_limit_is_found(site, own, files):
    site.write("proc/self/cgroup", own)
    for name, content in files.items():
        site.write(f"sys/fs/cgroup/{name}", f"{content}\n")
    assert list(memory.container_limits(site.root)) == [500]


def test_a_run_clears_the_scratch_files_of_dead_processes_only(site):
    (temporary := site.root / "tmp").mkdir()
    environment = os.environ | {"TMPDIR": str(temporary)}
    code = "from appendload.scratch import *; (process_folder() / 'spill').touch(); print(process_folder()); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([sys.executable, "-uc", code], env=environment, **pipes) as dead,
        subprocess.Popen([sys.executable, "-uc", code], env=environment, **pipes) as alive,
    ):
        _, in_use = dead.stdout.readline(), alive.stdout.readline().strip()
        dead.kill()
        site.feed()
        site.put("a.csv", ids(1))
        site.call("run", env=environment)
        assert [str(path) for path in temporary.glob("appendload-*")] == [in_use]
        alive.communicate("\n")
    assert not list(temporary.glob("appendload-*"))


@pytest.mark.slow
def test_long_texts_that_duckdb_cannot_sort_within_the_limit_compact_and_publish_in_order(site):
    site.feed(lake='"lake"\nmemory_limit = "500MB"', more='[publish.t]\nfrom = "f"\ndelta = "out"')
    (site.root / "in").mkdir()
    for number in range(2):
        rows = f"select n + {number * 15_000} as id, repeat(md5(n::varchar), 320) as v from range(30000) numbers(n)"
        duckdb.sql(f"copy ({rows}) to '{site.root}/in/{number}.parquet' (row_group_size 2048)")
    site.run(compact=False)
    with site.project.connect() as db, pytest.raises(duckdb.OutOfMemoryException):
        db.execute(f"copy (from f order by id) to '{site.root}/sorted.parquet'")
    assert site.project.publish()[0]["rows"] == site.project.compact(history=False)[0]["rows"] == 45_000
    for written in ("out/data/*.parquet", "lake/f/cache/winners*.parquet"):
        found = duckdb.sql(f"select id, length(v) from '{site.root}/{written}'").fetchall()
        assert found == [(number, 10_240) for number in range(45_000)]
