"""An Iceberg or Delta table equals its view, with exact types, and only what changed is written."""

import json
import os
import shutil
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import deltalake
import fastavro
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.open_tables import COLUMNS, Warehouse

from appendload import UsageError, times
from appendload.export.targets.open_table import data_files

TWO_DAYS = ("1,2026-01-01,a", "2,2026-01-02,b")
slow = pytest.mark.slow


@pytest.fixture(params=["iceberg", "delta"])
def out(site, request):
    warehouse = Warehouse(site, request.param)
    warehouse.configure()
    warehouse.load(1, *TWO_DAYS)
    return warehouse


def from_view(out, sql, settings=""):
    out.site.write("views/w.sql", sql)
    out.configure(settings, view="w")


@pytest.mark.parametrize("view", ["f", pytest.param("w", marks=slow)])
def test_only_changed_partitions_are_written(out, view):
    out.site.write("views/w.sql", "select id, day, v from f")
    out.configure(view=view)
    assert out.check()["partitions"] == 2
    before = out.stored("data/")
    out.load(2, "1,2026-01-03,moved", "2,2026-01-02,b")
    assert out.check()["partitions"] == 2  # The day that the row left, and the one that it went to.
    assert len(out.stored("data/") - before) == 1
    before = out.stored()
    out.load(3, "2,2026-01-02,b")
    assert not out.publish()["committed"] and out.stored() == before


def test_types_are_exact(out):
    moment = datetime(2026, 1, 2, 3, 4, 5, 678901)
    cases = {
        "sum(9223372036854775807) over ()": (pl.Decimal(38, 0), Decimal(2**64 - 2)),
        "18446744073709551615::ubigint": (pl.Decimal(20, 0), Decimal(2**64 - 1)),
        "4294967295::uinteger": (pl.Int64, 2**32 - 1),
        "255::utinyint": (pl.Int32, 255),
        "-1.10::decimal(4, 2)": (pl.Decimal(4, 2), Decimal("-1.10")),
        "0.5::float": (pl.Float32, 0.5),
        "'inf'::double": (pl.Float64, float("inf")),
        "true": (pl.Boolean, True),
        "'\\xFF'::blob": (pl.Binary, b"\xff"),
        "'b'::enum('a', 'b')": (pl.String, "b"),
        "repeat('é', 100)": (pl.String, "é" * 100),
        "'00000000-0000-0000-0000-000000000001'::uuid": (pl.String, "00000000-0000-0000-0000-000000000001"),
        f"timestamp '{moment}'": (pl.Datetime("us"), moment),
        f"timestamptz '{moment}Z'": (pl.Datetime("us", "UTC"), moment.replace(tzinfo=UTC)),
        "[1::utinyint, null]": (pl.List(pl.Int32), [1, None]),
        "[1, 2]::int[2]": (pl.List(pl.Int32), [1, 2]),
        "{'a b': [date '2026-01-01']}": (pl.Struct({"a b": pl.List(pl.Date)}), {"a b": [date(2026, 1, 1)]}),
    }
    selected = ", ".join(f'{sql} as "Col. {number}"' for number, sql in enumerate(cases))
    from_view(out, f"select {selected}, 'nan'::double as nan, map {{'k': 1}} as m, null as nothing from f")
    out.publish()
    table = out.scan().collect()
    assert list(zip(table.dtypes, table.row(0), strict=True))[: len(cases)] == list(cases.values())
    assert table.columns[0] == "Col. 0" and table["nan"].is_nan().all() and table["nothing"].is_null().all()
    assert table["m"].to_arrow().to_pylist()[0] in ([("k", 1)], [{"key": "k", "value": 1}])
    assert not out.publish()["committed"]


@slow
@pytest.mark.parametrize(
    "sql", ["interval 1 day", "[timestamp_ns '2026-01-01']", "'infinity'::date", f"{2**127 - 1}::hugeint"]
)
def test_what_cannot_be_held_is_refused_by_name(out, sql):
    from_view(out, f"select id, {sql} as odd_one from f")
    [result] = out.site.project.publish()
    assert result["exit_code"] in (1, 2) and "odd_one" in result["error"] and not out.stored()


@slow
def test_time_of_day_fits_only_iceberg(out):
    from_view(out, "select id, time '01:02:03.456789' as t from f")
    if out.kind == "iceberg":
        assert out.check()["rows"] == 2
    else:
        assert "Delta cannot hold" in out.refusal()


@slow
@pytest.mark.parametrize(
    ("partition_by", "values"),
    [
        ("p q.r", ["'a/b'", "'x=1'", "'100%25'", "' é ü '", "'it''s|'", "null", "'A'", "'a'"]),
        ("p q.r", ["'a'", "''", "null"]),
        ("p q.r", ["'a'", "'__HIVE_DEFAULT_PARTITION__'"]),
        ("p q.r", ["true", "false", "null"]),
        ("p q.r", ["1.10", "0.00", "20.01"]),
        ("p q.r", ["timestamp '2026-01-01 01:02:03.000004'", "timestamp '1960-01-01'"]),
        ("p q.r", ["timestamptz '2026-01-01 01:02:03+05'", "null"]),
        ("month(P Q.R)", ["date '2026-01-31'", "date '2026-02-01'", "date '1969-12-31'", "null"]),
        ("year(p q.r)", ["date '2024-12-31'", "date '2025-01-01'"]),
        ("day(p q.r)", ["timestamp '2026-01-31 23:59:59.999999'", "timestamp '1969-12-31 12:00'"]),
        ("hour(p q.r)", ["timestamptz '2026-01-01 01:59:59.999999+05:30'", "timestamptz '1969-12-31 23:30Z'"]),
    ],
)
def test_any_partition_value_is_kept_and_can_be_found(out, partition_by, values):
    sql = f'select id, v, [{", ".join(values)}][id] as "p q.r" from f'
    from_view(out, sql, f'partition_by = "{partition_by}"')
    out.load(2, "2,2026-01-01,b")
    out.check()
    out.load(3, *(f"{number + 1},2026-01-01,new" for number in range(len(values))))
    assert out.check()["partitions"] == len(values)
    for number, value in out.site.rows('select id, "p q.r" from w'):
        condition = pl.col("p q.r").is_null() if value is None else pl.col("p q.r") == value
        assert out.scan().filter(condition).collect()["id"].to_list() == [number]


@slow
def test_an_empty_text_may_come_and_go_among_other_partitions(out):
    from_view(out, "select id, day, replace(v, 'empty', '') as v from f", 'partition_by = ["day", "v"]')
    out.check()
    out.load(2, "3,2026-01-01,empty")
    assert out.check()["partitions"] == (3 if out.kind == "delta" else 1)  # Delta can no longer declare the column.
    out.load(3, "3,2026-01-01,full")
    assert out.check()["partitions"] == 2


@slow
def test_table_follows_changes_of_columns_and_partitions(out):
    out.check()
    out.configure(columns=COLUMNS + '\nn = "int"')
    out.load(2, "3,2026-02-01,c,7", header="id,day,v,n")
    out.check()
    assert out.scan().collect_schema().names() == ["id", "day", "v", "n"]
    for sql, settings in [
        ("select id, day, v from f", 'partition_by = "month(day)"'),
        ("select id::varchar as id, v as renamed from f", 'partition_by = "renamed"'),
        ("select v as id, day::timestamp as day from f", ""),
        ("select day from f", 'partition_by = "day"\nkeep_snapshots = "0s"'),
    ]:
        from_view(out, sql, settings)
        out.site.adopt()
        out.check()
        assert out.scan().collect_schema().names() == out.site.project.sql("from w").column_names


@slow
def test_files_are_sorted_split_and_described(out, monkeypatch):
    monkeypatch.setattr(data_files, "FILE_BYTES", 1)
    monkeypatch.setattr(data_files, "GROUP_ROWS", 40_000)
    from_view(out, "select (n * 7919) % 60000 as id from range(60000) as numbers(n)", 'key = "id"')
    out.publish()
    files = [pq.ParquetFile(out.folder / key) for key in sorted(out.stored("data/"))]
    assert len(files) == 2 and [n for file in files for n in file.read()["id"].to_pylist()] == list(range(60000))
    assert "DELTA_BINARY_PACKED" not in files[0].metadata.row_group(0).column(0).encodings
    if out.kind == "iceberg":
        assert files[0].schema_arrow.field("id").metadata == {b"PARQUET:field_id": b"1"}
        with next(out.folder.glob("metadata/*-m0.avro")).open("rb") as manifest:
            [greatest] = list(fastavro.reader(manifest))[-1]["data_file"]["upper_bounds"]
        assert int.from_bytes(greatest["value"], "little") == 59999
    else:
        last = json.loads(next(out.folder.glob("_delta_log/*.json")).read_text().splitlines()[-1])
        assert json.loads(last["add"]["stats"])["maxValues"] == {"id": 59999}


@slow
def test_emptying_needs_the_flag(out):
    out.check()
    out.site.project.retract("f", "1.csv", reason="wrong")
    assert "--allow-empty" in out.refusal(1) and len(out.rows()) == 2
    assert out.check(allow_empty=True)["rows"] == 0
    out.load(2, *TWO_DAYS[:1])
    assert out.check()["rows"] == 1


def test_clearing_leaves_no_old_value_anywhere(out):
    out.configure('partition_by = "v"\nkeep_snapshots = "0s"')
    out.load(2, "1,2026-01-01,Secret")
    out.publish()
    out.load(3, "1,2026-01-01,a")
    out.check()
    assert len(out.stored("data/")) == 2
    for path in (out.folder / key for key in out.stored()):
        with path.open("rb") as file:
            read = {
                ".avro": lambda file: list(fastavro.reader(file)),
                ".parquet": lambda f: pq.read_table(f).to_pylist(),
            }
            assert "Secret" not in str(read.get(path.suffix, lambda file: file.read())(file)), path


@slow
def test_old_versions_stay_for_the_stated_time(out, monkeypatch):
    out.configure("")
    for on in range(2, 14):
        out.load(on, f"1,2026-01-01,{on}")
        out.publish()
    assert out.check() and len(out.stored("data/")) == 12
    later = times.now() + timedelta(8)
    monkeypatch.setattr(times, "now", lambda: later)
    assert not out.check()["committed"] and len(out.stored("data/")) == len(out.stored("_appendload/")) == 1
    assert not out.publish()["committed"]


@slow
@pytest.mark.parametrize("lost", ["data/", "_appendload/", "changed"])
def test_lost_or_changed_file_is_written_again(out, lost, caplog):
    out.publish()
    if lost == "changed":
        path = out.folder / min(out.stored("data/"))
        path.write_bytes(b"x" * path.stat().st_size)
    else:
        (out.folder / min(out.stored(lost))).unlink()
    assert out.check()["committed"] and "Writing it again" in caplog.text


@slow
def test_another_writers_commit_is_undone(out):
    out.configure('keep_snapshots = "0s"')
    out.publish()
    if out.kind == "delta":
        deltalake.DeltaTable(out.folder).delete("id = 1")
    else:
        metadata = json.loads((out.folder / "metadata/v1.metadata.json").read_text())
        metadata["schemas"][0]["fields"][2]["name"] = "other"
        (out.folder / "metadata/v2.metadata.json").write_text(json.dumps(metadata))
    assert out.check()["committed"]
    out.site.project.erase("f", {"id": 1}, reason="They asked")
    out.check()
    assert len([key for key in out.stored() if key.endswith(".parquet") and "_delta_log" not in key]) == 1


@slow
def test_a_users_own_files_are_not_taken_for_the_tables(out):
    out.configure('keep_snapshots = "0s"')
    own = out.site.write("out/sales/year=2025/month=01/day=01/own.parquet", "theirs")
    os.utime(own, (0, 0))
    assert "has other files" in out.refusal()
    aside = shutil.move(out.folder / "sales", out.site.root)
    out.publish()
    shutil.move(aside, out.folder)
    out.load(2, "1,2026-01-03,moved")
    assert out.check()["committed"] and own.exists()


@slow
def test_project_can_be_moved(out, tmp_path_factory):
    out.publish()
    moved = shutil.move(out.site.root, tmp_path_factory.mktemp("moved") / "a b")
    out = Warehouse(type(out.site)(moved), out.kind)
    out.configure()
    assert out.check()["rows"] == 2


def test_places_that_are_not_ours_are_refused(out):
    for place, fault in [("lake/x", "the lake"), (".", "the lake"), ("in/x", "source of f"), ("other", "notes.txt")]:
        out.site.write("other/notes.txt", "mine")
        out.configure(place=f'"{place}"')
        assert fault in out.refusal()
    deltalake.write_deltalake(out.site.root / "theirs", pa.table({"a": [1]}))
    out.configure(place='"theirs"')
    assert "empty folder" in out.refusal()


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ('delta = "x"', "exactly one"),
        ('table = "t"', "table applies only to database"),
        ('keep_snapshots = "soon"', "must be a duration"),
        ('partition_by = ["day", "month(day)"]', "only once"),
        ('catalog = { type = "hive", table = "a.b" }', "glue"),
    ],
)
def test_wrong_settings_are_explained(site, settings, fault):
    Warehouse(site, "iceberg").configure(settings)
    with pytest.raises(UsageError, match=fault):
        site.project.publish()


@slow
def test_wrong_partition_and_unset_variable_are_explained(out):
    for partition_by, fault in [("dya", "not a column"), ("hour(day)", "DATE"), ("month(v)", "VARCHAR")]:
        out.configure(f'partition_by = "{partition_by}"')
        assert fault in out.refusal()
    out.configure(place='"${NO_SUCH_WAREHOUSE}/x"')
    out.site.adopt()
    assert "NO_SUCH_WAREHOUSE" in out.refusal() and out.site.rows("select count(*) from f") == [(2,)]
