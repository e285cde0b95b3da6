"""`diff` predicts what a config or a file then does, and leaves the lake as it was."""

import json
import os
import shutil
import tempfile
from decimal import Decimal
from pathlib import Path

import pytest
from support.site import BY_NAME

from appendload.config import Column
from appendload.diff.values import comparable
from appendload.errors import DataError, UsageError
from appendload.rule import scratch_cursor

pytestmark = pytest.mark.slow

SUPPLIERS = '"in/{supplier}/*.csv"'
TWO_DAYS = {"20260101.csv": "id,v\n1,a\n2,b\n3,c\n4,d\n", "20260102.csv": "id,v\n1,A\n3,c\n"}


def start(site, files, **settings):
    site.feed(**settings)
    for name, content in files.items():
        site.put(name, content)
    site.project.run()


def draft(site, **settings):
    """Write `new.toml`, and leave today's config as it is."""
    today = (site.root / "appendload.toml").read_text()
    site.feed(**settings)
    (site.root / "appendload.toml").rename(site.root / "new.toml")
    site.write("appendload.toml", today)
    return site.root / "new.toml"


def on_disk(folder):
    """With times, which also show a file that was made and removed again."""
    paths = [folder, *folder.rglob("*")] if folder.exists() else []
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}


def diff(site, **options):
    before = on_disk(site.lake)
    found = site.project.diff("f", **options)
    assert on_disk(site.lake) == before
    return found


def counts(found):
    return found["inserted"], found["updated"], found["deleted"], found["unchanged"]


def current(site):
    return site.project.sql("select * exclude (_received_at, _delivery) from f").to_pylist()


def what_happened(old, new, key):
    """The counts, in plain Python."""

    def values(row):
        return {column: value for column, value in row.items() if value is not None and column not in ("_file", "_row")}

    def without_matches(identity):
        for row in list(old):
            if match := next((other for other in new if identity(other) == identity(row)), None):
                old.remove(row)
                new.remove(match)
                yield row

    same = [*without_matches(dict), *without_matches(values)]
    updated = list(without_matches(lambda row: [row[column] for column in key]))
    return len(new), len(updated), len(old), len(same)


def check_config(site, expected, **settings):
    found, old = diff(site, with_config=draft(site, **settings)), current(site)
    site.feed(**settings)
    site.project.reprocess()
    assert counts(found) == what_happened(old, current(site), found["paired_by"]) == expected
    return found


def check_file(site, name, content, expected, **options):
    """Try the file from outside the source, and then deliver it."""
    found, old = diff(site, with_file=site.write(f"outside/{Path(name).name}", content), **options), current(site)
    site.put(name, content, on=9)
    site.project.run()
    assert counts(found) == what_happened(old, current(site), found["paired_by"]) == expected
    return found


@pytest.mark.parametrize(
    ("rule", "expected"), [('mode = "snapshot"', (0, 0, 2, 2)), ('mode = "window"\nwindow = "id"', (0, 0, 1, 3))]
)
def test_new_mode_needs_no_load(site, rule, expected):
    start(site, TWO_DAYS, rule=BY_NAME)
    site.project.compact()
    assert check_config(site, expected, rule=BY_NAME + rule)["reloaded"] == 0


def test_new_date_order_is_tried_on_the_raw_copies(site):
    columns = 'id = "int"\nday = "date"'
    files = {"20260101.csv": "id,day\n1,01/02/2026\n2,03/03/2026\n"}
    start(site, files, rule=BY_NAME + 'read = { date_order = "mdy" }', columns=columns)
    site.project.compact()
    shutil.rmtree(site.root / "in")
    found = check_config(site, (0, 1, 0, 1), rule=BY_NAME + 'read = { date_order = "dmy" }', columns=columns)
    [row] = found["samples"]
    assert (found["columns"], row["changed"], found["reloaded"]) == ({"day": 1}, ["day"], 1)
    assert (row["old"]["day"].month, row["new"]["day"].month) == (1, 2)


@pytest.mark.parametrize(
    ("key", "paired_by"), [('key = ["id", "v"]', ["id"]), ("", ["_file", "_row"])], ids=["wider", "none"]
)
def test_new_key(site, key, paired_by):
    start(site, TWO_DAYS, rule=BY_NAME)
    found = check_config(site, (1 if key else 2, 0, 0, 4), rule=f'received_at = "%Y%m%d"\n{key}')
    assert found["paired_by"] == paired_by


def test_new_types_change_nothing_and_a_new_column_counts_as_null(site):
    files = {"a.csv": "id,price,day,gone,came\n1,1.50,2026-01-01,,\n2,0.10,2026-01-02,x,\n3,,,,y\n"}
    start(site, files, columns='id = "int"\nprice = "decimal(5,2)"\nday = "date"\ngone = "string"')
    columns = 'id = "float"\nprice = "decimal(6,3)"\nday = "timestamp"\ncame = "string"'
    found = diff(site, with_config=draft(site, columns=columns))
    assert counts(found) == (0, 2, 0, 1) and found["columns"] == {"came": 1, "gone": 1}
    assert (found["added_columns"], found["dropped_columns"]) == (["came"], ["gone"])
    assert found["retyped_columns"] == ["id", "price", "day"]


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("100 int", "100.00 decimal(5,2)", True),
        ("100 int", "1.00 decimal(5,2)", False),
        ("0 int", "0 decimal(3,3)", True),
        ("-0.5 decimal(2,1)", "-0.5 decimal(3,3)", True),
        ("1.05 decimal(38,30)", "1.5 decimal(38,1)", False),
        ("0.1 decimal(20,18)", "0.1 float", True),
        ("0 int", "-0.0 float", True),
        ("9007199254740993 int", "9007199254740993 float", False),
        ("7 string", "7 int", True),
        ("007 string", "7 int", False),
        ("2026-01-01 date", "2026-01-01T00:00:01 timestamp", False),
    ],
)
def test_types_compare_by_value(old, new, same):
    (a, a_type), (b, b_type) = ((value, Column(type=kind)) for value, kind in (old.split(), new.split()))
    left = comparable(f"'{a}'::{a_type.sql_type}", a_type, b_type)
    right = comparable(f"'{b}'::{b_type.sql_type}", b_type, a_type)
    with scratch_cursor() as db:
        assert db.execute(f"select {left} = {right}").fetchall() == [(same,)]


def test_old_load_that_fits_no_new_type_is_explained(site):
    start(site, {"a.csv": "id,v\n1,x\n"})
    with pytest.raises(DataError, match=r"(?s)1 file would fail to load again.*f\.v was loaded as string.*a\.csv"):
        diff(site, with_config=draft(site, columns='id = "int"\nv = "int"'))


def test_files_that_a_config_mends_or_breaks(site):
    start(site, {"a.csv": "id,v\n1,bad\n4,bad\n", "b.csv": "id,v\n2,b\nx,c\n", "c.csv": "id,v\nx,c\ny,c\n3,c\n"})
    rule = 'key = ["id"]\nmax_bad_rows = 1\nchecks = { good = "v <> \'bad\'" }'
    found = check_config(site, (1, 0, 0, 2), rule=rule)
    assert [(one["file"], one["fails_today"]) for one in found["failures"]] == [("a.csv", False), ("c.csv", True)]


def test_work_that_is_due_anyway_is_left_out_and_named(site):
    start(site, {"20260101.csv": "id,v\n1,a\n"}, rule=BY_NAME)
    site.put("20260102.csv", "id,v\n2,b\n")
    site.project.extract()
    site.feed(BY_NAME, 'id = "int"\nv = { type = "string", nulls = ["a"] }')
    found = diff(site, with_config=site.root / "appendload.toml")
    assert counts(found) == (0, 0, 0, 1)
    pending, stale = found["notes"]
    assert "pending" in pending and "20260102.csv" in pending and "stale" in stale and "20260101.csv" in stale


def test_former_repeat_is_loaded(site):
    start(site, {"a_v1.csv": "id,v\n1,a\n"}, rule="revision = '_v([0-9]+)'")
    site.put("a_v2.csv", "id,v\n1,a\n", on=2)
    site.project.extract()
    assert ("a_v2.csv", "repeat") in site.statuses()
    found = diff(site, with_config=draft(site, rule=""))
    assert counts(found) == (1, 0, 0, 1) and found["reloaded"] == 1


def test_gaining_suppliers_is_no_update(site):
    start(site, {"de/20260101.csv": "id,v\n1,a\n2,b\n", "fr/20260102.csv": "id,v\n1,c\n"}, rule=BY_NAME)
    found = diff(site, with_config=draft(site, rule=BY_NAME, source=SUPPLIERS))
    assert [tuple(one.values()) for one in found["suppliers"]] == [("de", 1, 0, 0, 1), ("fr", 0, 0, 0, 1)]


def test_suppliers_are_kept_apart(site):
    settings = {"rule": BY_NAME, "source": SUPPLIERS}
    start(site, {"de/20260101.csv": "id,v\n1,a\n", "fr/20260101.csv": "id,v\n1,a\n2,b\n"}, **settings)
    with pytest.raises(UsageError, match="--supplier"):
        diff(site, with_file=site.write("20260101.csv", "id,v\n"))
    found = check_file(site, "de/20260101.csv", "id,v\n1,a\n2,b\n", (1, 0, 0, 3), supplier="de")
    assert (found["file"]["file"], found["file"]["named_by"]) == ("de/20260101.csv", "known file")
    found = check_config(site, (0, 1, 0, 3), more='[feeds.f.suppliers.fr]\ncolumns.v = { nulls = ["a"] }', **settings)
    assert found["reloaded"] == 1 and [one["updated"] for one in found["suppliers"]] == [0, 1]
    found = diff(site, with_file=site.write("in/it/20260102.csv", "id,v\n1,a\n"))
    assert [found["file"][fact] for fact in ("file", "supplier", "named_by")] == ["it/20260102.csv", "it", "source"]


@pytest.mark.parametrize(
    ("rule", "name", "expected"),
    [
        ('mode = "snapshot"', "20260103.csv", (2, 1, 1, 0)),
        ('mode = "window"\nwindow = "id"', "20260103.csv", (2, 1, 2, 0)),
        ("", "20251231.csv", (1, 0, 0, 4)),
        ("", "20260101.csv", (1, 1, 1, 2)),
    ],
    ids=["snapshot", "window", "late", "correction"],
)
def test_file(site, rule, name, expected):
    start(site, TWO_DAYS, rule=BY_NAME + rule)
    found = check_file(site, name, "id,v\n1,x\n2,y\n9,z\n", expected)
    assert f"{found['file']['received_at']:%Y%m%d}.csv" == name


def test_without_a_key_rows_that_only_move_are_unchanged(site):
    start(site, {"a.csv": "id,v\n1,a\n2,b\n", "old/b.csv": "id,v\n1,a\n2,b\n3,c\n"}, rule="")
    found = check_file(site, "old/b.csv", "id,v\n1,new\n3,c\n", (0, 1, 1, 3))
    assert {(row["file"], row["row"]) for row in found["samples"]} == {("old/b.csv", 1), ("old/b.csv", 2)}


def test_config_and_file_together_before_there_is_a_lake(site, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path_factory.mktemp("scratch")))
    site.feed()
    new = draft(site, columns='id = "int"\nv = "decimal(3,1)"', lake='"elsewhere"')
    found = diff(site, with_config=new, with_file=site.write("a.csv", "id,v\n1,2.5\n"))
    assert counts(found) == (1, 0, 0, 0) and found["samples"][0]["new"] == {"id": 1, "v": Decimal("2.5")}
    assert not (site.root / "elsewhere").exists() and not list(scratch.glob("*/*"))
    assert not list(Path(os.environ["APPENDLOAD_CACHE_DIR"]).glob("*.object"))


def test_s3_is_only_read(site, bucket, requests):
    store = bucket()
    places = {"lake": store.at("lake"), "source": store.at("in/*.csv")}
    store.put("in/20260101.csv", "id,v\n1,a\n2,b\n")
    start(site, {}, rule=BY_NAME, **places)
    store.put("in/20260102.csv", "id,v\n2,x\n3,c\n")
    settings = {"rule": BY_NAME, "columns": 'id = "int"\nv = { type = "string", nulls = ["a"] }', **places}
    old, cache = current(site), Path(os.environ["APPENDLOAD_CACHE_DIR"])
    cached = set(cache.glob("*.object"))
    requests.clear()
    found = diff(site, with_config=draft(site, **settings), with_file=f"s3://{store.name}/in/20260102.csv")
    assert {operation for operation, _ in requests} <= {"GetObject", "HeadObject", "ListObjectsV2"}
    assert set(cache.glob("*.object")) == cached and found["file"]["named_by"] == "source"
    site.feed(**settings)
    site.project.reprocess()
    site.run()
    assert counts(found) == what_happened(old, current(site), ["id"]) == (1, 2, 0, 0)


def test_wrong_usage(site):
    site.feed()
    other = site.write("other.toml", (site.root / "appendload.toml").read_text().replace("feeds.f", "feeds.g"))
    for options, message in (
        ({}, "--with-config"),
        ({"with_config": other}, "no feed f"),
        ({"with_config": other, "supplier": "de"}, "--with-file"),
        ({"with_file": site.root / "missing.csv"}, "There is no file"),
    ):
        with pytest.raises(UsageError, match=message):
            diff(site, **options)


def test_command_keeps_text_as_text_and_exits_1_for_a_bad_file(site):
    start(site, {"a.csv": "id,v\n1,a\n"})
    site.write("b\x1b[2J.csv", 'id,v\n1,"\x1b[31mred"\n2,b\n')
    out, _ = site.call("diff", "f", "--with-file", "b\x1b[2J.csv")
    assert "1 inserted, 1 updated, 0 deleted" in out and "\\x1b[31mred" in out and "\x1b" not in out
    site.write("bad.csv", "id,v\nx,a\n")
    found = json.loads(site.call("diff", "f", "--with-file", "bad.csv", "--json", code=1)[0])
    assert counts(found) == (0, 0, 0, 1) and found["failures"][0]["error"].startswith("bad.csv")
