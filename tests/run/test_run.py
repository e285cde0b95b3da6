"""Extract, load, and pick the latest version."""

import os
import shutil
import tempfile

import duckdb
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.site import BY_NAME, Site, day

import appendload


def test_views_exist_and_nothing_is_written_before_the_first_load(site):
    site.feed()
    db = appendload.connect(site.root / "appendload.toml")
    for view in ("f", "f_versions", "f_rejects", "deliveries"):
        assert db.execute(f"from {view}").fetchall() == []
    assert not site.lake.exists()


def test_late_file_takes_its_place_in_time(site):
    site.feed()
    site.put("b.csv", "id,v\n1,\n", on=5)
    site.run()
    site.put("a.csv", "id,v\n1,old\n2,only\n", on=2)
    site.run()
    assert site.rows("select id, v, _file, _row, _received_at from f order by id") == [
        (1, None, "b.csv", 1, day(5)),
        (2, "only", "a.csv", 2, day(2)),
    ]


def test_lake_holds_the_raw_bytes_and_parquet_that_stands_alone(site):
    site.feed()
    site.put("x/a.csv", b"id,v\r\n1,a\r\n", on=3)
    site.run()
    [raw] = site.lake.glob("f/raw/x/a.csv/*.csv")
    [data] = site.lake.glob("f/data/received_at=2026-01-03/*.parquet")
    assert raw.read_bytes() == b"id,v\r\n1,a\r\n"
    file = pq.ParquetFile(data)
    assert file.metadata.row_group(0).column(0).compression == "ZSTD"
    assert (
        file.read().to_pylist()[0].items() >= {"id": 1, "_file": "x/a.csv", "_line": 2, "_received_at": day(3)}.items()
    )


def test_running_again_changes_nothing_even_with_a_failed_file(site):
    site.feed()
    site.put("a.csv", "id,v\n1,x\n")
    site.put("bad.csv", "id,v\nx,x\n")
    site.run(code=1)
    before = site.stored()
    assert [outcome.file for outcome in site.run(code=1).outcomes] == ["bad.csv"]
    assert site.stored() == before


def test_a_b_a_ends_at_a_and_a_repeat_does_not_win(site):
    site.feed()
    for number, value in enumerate("ABA", 1):
        site.put("latest.csv", f"id,v\n1,{value}\n2,{value}\n", number)
        site.run()
    site.put("other.csv", "id,v\n2,newer\n", on=4)
    site.put("latest.csv", "id,v\n1,A\n2,A\n", on=5)
    assert [(one.file, one.status) for one in site.run().outcomes] == [
        ("latest.csv", "repeat"),
        ("other.csv", "loaded"),
    ]
    assert site.rows() == [(1, "A"), (2, "newer")]


def test_versions_with_one_modified_time_keep_the_order_in_which_they_were_seen(site):
    site.feed()
    for value in ("zzz", "a", "mm", "bbbb"):
        site.put("a.csv", f"id,v\n1,{value}\n")
        site.run()
        assert site.rows() == [(1, value)]


def test_bad_file_fails_alone_and_its_correction_supersedes_it(site):
    site.feed(columns='id = "int"\nv = { type = "int", min = 0 }')
    site.put("a.csv", "id,v\n1,1\n2,-57\n")
    site.put("b.csv", "id,v\n3,3\n", on=2)
    assert site.error().startswith('a.csv line 3: v "-57" is below the minimum 0.')
    assert site.rows() == [(3, 3)]
    assert site.rows("select _file, _row, _line, column_name, value from f_rejects") == [("a.csv", 2, 3, "v", "-57")]
    site.put("a.csv", "id,v\n1,1\n2,57\n", on=3)
    site.run()
    assert site.statuses() == [("a.csv", "superseded"), ("b.csv", "loaded"), ("a.csv", "loaded")]


def test_load_retries_from_the_raw_copy_with_the_supplier_gone(site):
    site.feed(columns='id = "int"\nv = "int"')
    site.put("a.csv", "id,v\n1,y\n")
    assert [outcome.status for outcome in site.project.extract().outcomes] == ["pending"]
    shutil.rmtree(site.root / "in")
    assert site.project.load().exit_code == 1
    site.feed()
    assert site.project.load().warnings == []
    assert site.rows() == [(1, "y")]
    assert site.rows("from f_rejects") == []


def test_path_without_the_time_is_copied_and_fails(site):
    site.feed(BY_NAME, source='"in/20250101/*"')
    site.put("20250101/notes.csv", "id,v\n1,a\n")
    assert "received_at" in site.error()
    assert site.rows("select received_at, status from deliveries") == [(None, "failed")]


def test_time_in_the_path_is_the_last_match_in_the_feeds_zone(site):
    site.feed(BY_NAME + 'timezone = "Europe/Berlin"')
    site.put("20250505_20260102_123456789.csv", "id,v\n1,a\n")
    site.run()
    assert site.rows("select _received_at::varchar from f") == [("2026-01-01 23:00:00+00",)]


def test_hidden_and_half_written_files_are_skipped(site):
    site.feed()
    for name in (".x", "_SUCCESS", "a.csv.part", "~$a.csv", ".git/a.csv", "_temporary/0/a.csv", "b.tmp"):
        site.put(name, "junk")
    site.put("_real.csv", "id,v\n1,a\n")
    assert [outcome.file for outcome in site.run().outcomes] == ["_real.csv"]


def test_lake_inside_the_source_is_not_read_back(site):
    site.feed(lake='"in/lake"')
    site.put("a.csv", "id,v\n1,a\n")
    site.run()
    assert site.run().outcomes == []


@pytest.mark.parametrize("source", ["in/*.tsv", "inn/*.csv"])
def test_source_that_matches_nothing_shows_what_is_there(site, source):
    site.feed(source=f'"{source}"')
    site.put("deep/a.csv", "id,v\n")
    [warning] = site.run().warnings
    assert "matches no file" in warning and "deep/a.csv" in warning


def test_modified_time_that_goes_backwards_is_warned_of(site):
    site.feed()
    site.put("a.csv", "id,v\n1,a\n", on=5)
    site.run()
    site.put("a.csv", "id,v\n1,b\n", on=2)
    assert "went backwards" in site.run().warnings[0]


def test_widening_the_source_neither_reloads_nor_renames(site):
    site.feed(source='"in/2026/*"')
    site.put("2026/a.csv", "id,v\n1,a\n")
    site.run()
    site.feed(source='"in/*/*"')
    assert site.run().outcomes == []
    site.put("2026/a.csv", "id,v\n1,a\n", on=2)
    assert [outcome.status for outcome in site.run().outcomes] == ["repeat"]


def test_file_that_changes_while_copied_is_left_for_the_next_run(site, monkeypatch):
    site.feed()
    site.put("a.csv", "id,v\n1,a\n")
    with monkeypatch.context() as patch:
        patch.setattr("appendload.store.folder.stop_if_asked", lambda: os.utime(site.root / "in/a.csv"))
        assert "next run" in site.run().outcomes[0].warnings[0]
    assert site.statuses() == []
    site.run()
    assert site.rows() == [(1, "a")]


def test_selection_by_name_time_and_shard(site):
    site.feed(BY_NAME)
    for number in range(1, 10):
        site.put(f"x/2026010{number}.csv", f"id,v\n{number},a\n")

    def planned(**options):
        return [int(outcome.file[-5]) for outcome in site.run(dry_run=True, **options).outcomes]

    assert planned(only="*0[12].csv") == planned(only="x/*0[12].csv") == [1, 2]
    assert planned(since="2026-01-03", until="2026-01-04") == [3, 4]
    shards = [planned(shard=(index, 3)) for index in range(3)]
    assert sorted(number for shard in shards for number in shard) == list(range(1, 10)) != max(shards, key=len)
    assert not site.lake.exists()


def test_fail_fast_leaves_the_rest_for_the_next_run(site):
    site.feed()
    site.put("a.csv", "id,v\nx,x\n")
    site.put("b.csv", "id,v\n1,b\n", on=2)
    site.run(code=1, fail_fast=True, workers=1)
    assert site.statuses() == [("a.csv", "failed")]


def test_odd_names_stay_text(tmp_path):
    site = Site(tmp_path / "it's [1]")
    Site(tmp_path / "it's 1")
    site.feed('key = ["order"]', '"order" = "int"\n"a \\"b\\"" = "string"\nreceived_at = "string"')
    names = ["a[1].csv", "a1.csv", "it's 100% é+.csv", "x=1/b.csv"]
    for number, name in enumerate(names):
        site.put(name, f"order,a b,received_at\n{number},x,NA\n")
    site.run()
    assert site.rows('select _file, received_at from f order by "order"') == [(name, "NA") for name in names]


@pytest.mark.slow
def test_processes_race_on_an_empty_lake(site):
    site.feed()
    for number in range(1, 25):
        site.put(f"{number}.csv", f"id,v\n0,{number}\n{number},x\n", number)
    loaders = [site.start("run") for _ in range(5)]
    said = [loader.communicate() for loader in loaders]
    assert [loader.returncode for loader in loaders] == [0] * 5, said
    assert site.rows("select count(*), max(v) filter (id = 0) from f") == [(25, "24")]
    assert len(site.entries("load")) == 24


def test_newer_format_is_refused_and_unknown_fields_are_ignored(site):
    site.feed()
    site.put("a.csv", "id,v\n1,a\n")
    site.run()
    site.change_entries(lambda entry: entry | {"from_the_future": [1]})
    assert site.rows() == [(1, "a")]
    site.write("lake/appendload.json", '{"format": 99}')
    for act in (site.run, site.rows):
        with pytest.raises(appendload.UsageError, match="Upgrade"):
            act()


def test_connection_is_in_utc_and_downloads_nothing(site):
    site.feed()
    db = appendload.connect(site.root)
    assert isinstance(db, duckdb.DuckDBPyConnection)
    settings = "select current_setting('TimeZone'), current_setting('autoinstall_known_extensions')"
    assert db.cursor().execute(settings).fetchone() == ("UTC", False)


ROWS = st.dictionaries(st.integers(0, 4), st.sampled_from(["1", "2", "", "bad"]), max_size=4)


@settings(max_examples=8)
@given(st.lists(st.tuples(st.integers(1, 3), ROWS), min_size=2, max_size=5), st.data())
@pytest.mark.slow
def test_any_order_and_any_repeats_give_the_same_views(files, data):
    order = data.draw(st.permutations([*range(len(files)), *data.draw(st.lists(st.integers(0, 1), max_size=2))]))
    with tempfile.TemporaryDirectory() as folder:
        sites = [Site(f"{folder}/{name}") for name in ("at once", "shuffled")]
        for site in sites:
            site.feed(columns='id = "int"\nv = "int"')
            for number, (on, rows) in enumerate(files):
                site.put(f"{number}.csv", "id,v\n" + "".join(f"{key},{value}\n" for key, value in rows.items()), on)
        sites[0].project.run()
        for number in order:
            sites[1].project.run(only=f"{number}.csv")
        one, other = (site.project.connect() for site in sites)
        for view in ("f", "f_versions", "f_rejects", "deliveries"):
            query = f"from {view} order by all"
            assert one.execute(query).fetchall() == other.execute(query).fetchall()
