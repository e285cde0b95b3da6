"""Deletes, corrections and the past, as stories. `test_model.py` covers the combinations."""

import json
import time

import pytest
from support.site import BY_NAME

from appendload import UsageError, times

SNAPSHOT = BY_NAME + 'mode = "snapshot"\n'
COVERS = "select file, covers from deliveries order by file"


def test_half_a_snapshot_does_not_delete_the_other_half(site):
    site.feed(SNAPSHOT)
    site.put("20260101.csv", "id,v\n1,a\n2,a\n3,a\n")
    site.put("20260102-1.csv", "id,v\n1,b\n")
    site.put("20260102-2.csv", "id,v\n2,b\n")
    for _ in range(2):
        assert "20260102-2.csv is not loaded" in site.run(only="*1.csv").warnings[0]
    assert site.rows() == [(1, "b"), (2, "a"), (3, "a")]
    assert site.rows(COVERS) == [
        ("20260101.csv", "every row"),
        ("20260102-1.csv", "nothing: 20260102-2.csv is not loaded"),
    ]
    # A reader whose listing missed the batch entry still knows that a part is to come.
    site.change_entries(lambda entry: entry["kind"] != "batch" and entry)
    assert site.rows() == [(1, "b"), (2, "a"), (3, "a")]
    assert site.run().warnings == []
    assert site.rows() == [(1, "b"), (2, "b")]


def test_half_a_reprocess_under_a_new_pattern_deletes_nothing(site):
    site.feed('key = ["id"]')
    site.put("20260105-1.csv", "id,v\n1,a\n")
    site.put("20260105-2.csv", "id,v\n2,a\n")
    site.run()
    site.feed(SNAPSHOT)
    site.project.reprocess(only="*-1.csv")
    assert site.rows() == [(1, "a"), (2, "a")]


def test_ready_marker_holds_a_folder_back(site):
    site.feed(SNAPSHOT + 'ready_marker = "_SUCCESS"', source='"in/*/part*.csv"')
    site.put("20260101/part1.csv", "id,v\n1,a\n")
    assert "waiting for _SUCCESS in in/20260101/" in site.run().warnings[0]
    assert site.statuses() == []
    site.put("20260101/_SUCCESS", "")
    site.run()
    assert site.rows() == [(1, "a")]


def test_empty_snapshot_empties_the_table_only_when_allowed(site):
    site.feed(SNAPSHOT)
    site.put("20260101.csv", "id,v\n1,a\n")
    site.put("20260102.csv", "id,v\n")
    assert "min_rows is 1" in site.error()
    assert site.rows() == [(1, "a")]
    site.feed(SNAPSHOT + "min_rows = 0")
    site.run()
    assert site.rows() == []


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
def test_mistyped_date_cannot_cover_years(site, kind):
    columns, window = f'id = "int"\nv = "{kind}"', BY_NAME + 'mode = "window"\nwindow = "v"\nmax_window = "2d"'
    site.feed(BY_NAME, columns)
    site.put("20260104.csv", "id,v\n1,2026-01-01\n2,2026-01-03\n")
    site.put("20260105.csv", "id,v\n3,2016-01-04\n4,2026-01-04\n")
    site.run()
    site.feed(window, columns)
    assert site.rows("select count(*) from f") == [(4,)]
    assert [covers[:17] for _, covers in site.rows(COVERS)] == ["v from 2026-01-01", "nothing: wider th"]
    site.put("20260106.csv", "id,v\n3,2016-01-04\n4,2026-01-04\n")
    assert "max_window" in site.error()


def test_changing_the_rule_changes_no_data_and_makes_nothing_stale(site):
    site.feed(BY_NAME)
    site.put("20260101.csv", "id,v\n1,a\n2,a\n")
    site.put("20260102.csv", "id,v\n1,b\n")
    site.run()
    before = site.stored()
    site.feed(SNAPSHOT)
    site.run()
    assert site.rows() == [(1, "b")] and site.stored() == before
    assert site.rows("select bool_or(stale) from deliveries") == [(False,)]


def test_columns_named_like_the_rules_own_words(site):
    names = ["position", "file", "coverage", "winners", "t", "status", "spans", "batch", "later", "rows", "filename"]
    rule = 'key = ["position", "t"]\nmode = "window"\nwindow = "coverage"\nscope = ["spans", "batch"]'
    site.feed(rule, "\n".join(f'{name} = "int"' for name in names))
    site.put("a.csv", ",".join(names) + "\n" + ",".join("1" * 11) + "\n")
    site.put("b.csv", ",".join(names) + "\n2," + ",".join("1" * 10) + "\n", on=2)
    site.run()
    assert site.rows("select position from f_as_of('2026-01-01')") == [(1,)]
    assert site.rows("select _change from f_changes('2026-01-01', '2026-01-02') order by 1") == [
        ("delete",),
        ("insert",),
    ]
    assert site.rows("select count(_valid_to), count(*) from f_history") == [(1, 2)]
    assert [one["verdict"] for one in site.project.explain("f", {"position": 1})["versions"]] == ["covered"]


def test_as_of_takes_any_kind_of_time_inclusively(site):
    site.feed()
    site.put("a.csv", "id,v\n1,a\n", on=2)
    site.run()
    for moment, count in {
        "'2026-01-02'": 1, "date '2026-01-02'": 1, "now()": 1, "'2026-01-02T01:00:00+01:00'": 1,
        "'2026-01-02 00:59:59.9+01'": 0, "timestamp '2026-01-01 23:59:59'": 0, "'2026-01-02 00:30:00 Europe/Berlin'": 0,
    }.items():  # fmt: skip
        assert site.rows(f"set TimeZone = 'Asia/Tokyo'; select count(*) from f_as_of({moment})") == [(count,)], moment


def test_retraction_falls_back_and_later_files_stay_in_force(site):
    site.feed(BY_NAME)
    for number, rows in enumerate(["1,a\n2,a\n", "1,wrong\n2,wrong\n3,wrong\n", "2,c\n"], 1):
        site.put(f"2026010{number}.csv", "id,v\n" + rows)
    site.run()
    for _ in range(2):
        assert "1 retracted" in site.call("retract", "f", "20260102.csv", "--reason", "a test file")[0]
    site.run()
    assert site.rows() == [(1, "a"), (2, "c")] and len(site.entries("mark")) == 1
    site.call("restore", "f", "20260102.csv")
    assert site.rows() == [(1, "wrong"), (2, "c"), (3, "wrong")]


def test_path_with_several_versions_needs_an_id_or_all(site):
    site.feed()
    for on in (1, 2):
        site.put("a.csv", f"id,v\n1,{on}\n", on)
        newest = site.run().outcomes[0].delivery
    with pytest.raises(UsageError, match=newest):
        site.project.retract("f", "a.csv", reason="x")
    with pytest.raises(UsageError, match=r'Did you mean "a.csv"'):
        site.project.retract("f", "b.csv", reason="x")
    site.project.retract("f", newest, reason="x")
    assert site.rows() == [(1, "1")]
    site.project.retract("f", "a.csv", reason="x", all=True)
    assert site.rows() == []


def test_known_at_reproduces_an_old_report(site):
    site.feed(SNAPSHOT)
    site.put("20260102.csv", "id,v\n1,a\n")
    site.run()
    then = times.now()
    time.sleep(0.01)
    site.put("20260101.csv", "id,v\n2,late\n")
    site.run()
    site.project.retract("f", "20260102.csv", reason="x")
    assert site.rows() == [(2, "late")]
    out, _ = site.call("sql", "select id from f_versions", "--known-at", then.isoformat(), "--json")
    assert json.loads(out) == [{"id": 1}]
    assert site.rows(known_at="2020-01-01") == []


def test_wrong_deleted_when_is_named(site):
    site.feed('key = ["id"]\ndeleted_when = "op = 1"')
    site.put("a.csv", "id,v\n1,a\n")
    for act in (site.rows, site.run):
        with pytest.raises(UsageError, match="deleted_when"):
            act()
