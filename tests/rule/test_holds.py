"""A doubtful delivery, or its deletes, waits for a person, and every reader stays at the last true rows."""

import re
import shlex
import shutil

import duckdb
import pytest
from support.site import BY_NAME, REPOSITORY, Site, ids

SNAPSHOTS = BY_NAME + 'mode = "snapshot"\n'
WINDOW = 'key = ["id", "day"]\nreceived_at = "%Y%m%d"\nmode = "window"\nwindow = "day"\n'


def count(site, view="f"):
    return site.rows(f"select count(*) from {view}")[0][0]


def lists(site, *sizes, first=1):
    for on, size in enumerate(sizes, first):
        site.put(f"202601{on:02}.csv", ids(*range(size)).replace(",x", f",v{on}"), on=on)


def answer(site, reading):
    """Runs the command that the message gives for one reading."""
    [hold] = site.run(code=1).held
    site.call(*shlex.split(re.search(f"If {reading}[^`]*, run `appendload ([^`]+)`", hold["message"])[1]))
    assert site.run().held == []


@pytest.mark.slow
@pytest.mark.parametrize("rule", [SNAPSHOTS, SNAPSHOTS.replace('key = ["id"]', "")], ids=["key", "no key"])
@pytest.mark.parametrize(("reading", "rows"), [("it is true", 40), ("it is wrong", 200)])
def test_a_cut_snapshot_is_held_until_a_person_decides(site, rule, reading, rows):
    site.feed(rule)
    lists(site, 200, 200, 40)
    [hold] = site.run(code=1).held
    assert "it has 40 rows, and 20260102.csv had 200" in hold["message"]
    assert site.statuses()[-1] == ("20260103.csv", "held") and count(site) == 200
    assert count(site, "f_versions where _held") == 40
    with duckdb.connect(site.lake / "f/views.duckdb", read_only=True) as db:
        assert db.execute("select count(*) from f").fetchall() == [(200,)]
    answer(site, reading)
    assert count(site) == rows


@pytest.mark.slow
def test_one_acceptance_releases_all_and_weakens_nothing(site):
    site.feed(SNAPSHOTS)
    lists(site, 400, 400, 200, 200)
    answer(site, "it is true")
    assert site.rows("select count(*), max(v) from f") == [(200, "v4")]
    lists(site, 100, first=5)
    assert site.run(code=1).held and count(site) == 200


def test_a_later_good_file_overtakes_a_hold(site):
    site.feed(SNAPSHOTS)
    lists(site, 200, 200, 40, 199)
    assert site.run().held == site.findings() == [] and count(site) == 199


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "size", "is_held"),
    [
        ('hold = "off"', 40, False),
        ('hold.shrink = "90%"', 40, False),
        ('hold.shrink = "10%"', 170, True),
        ('expect = { max_shrink = "10%" }', 170, True),
        ("", 170, False),
    ],
)
def test_thresholds_can_be_set(site, setting, size, is_held):
    site.feed(SNAPSHOTS + setting)
    lists(site, 200, 200, size)
    site.run(code=int(is_held))
    assert count(site) == (200 if is_held else size)


@pytest.mark.slow
def test_one_dip_does_not_become_usual(site):
    site.feed(SNAPSHOTS)
    lists(site, 500, 500, 500, 410, 500, 500, 280)
    assert site.run(code=1).held and count(site) == 500


@pytest.mark.slow
def test_resends_with_the_same_keys_do_not_make_the_next_snapshot_look_cut(site):
    site.feed(SNAPSHOTS)
    lists(site, *[100] * 5)
    for on in (2, 3):
        site.put(f"2026010{on}_v2.csv", ids(*range(100)).replace(",x", f",new{on}"), on=on + 0.5)
    assert site.run().held == [] and site.rows("select distinct v from f") == [("v5",)]


@pytest.mark.slow
def test_an_old_day_that_is_corrected_deletes_nothing_between(site):
    site.feed(WINDOW, 'id = "int"\nday = "date"')
    for on in range(1, 11):
        days = (2, on) if on == 10 else (on,)
        site.put(
            f"202601{on:02}.csv", "id,day\n" + "".join(f"{n},2026-01-{d:02}\n" for d in days for n in range(30)), on=on
        )
    site.run()
    assert count(site) == 300


@pytest.mark.slow
def test_other_suppliers_go_on(site):
    site.feed(SNAPSHOTS, source='"in/{supplier}/*"')
    for supplier, last in (("a", 40), ("b", 210)):
        for on, size in enumerate((200, 200, last), 1):
            site.put(f"{supplier}/2026010{on}.csv", ids(*range(size)), on=on)
    assert [hold["supplier"] for hold in site.run(code=1).held] == ["a"]
    assert site.rows("select _supplier, count(*) from f group by all order by all") == [("a", 200), ("b", 210)]


@pytest.mark.slow
def test_a_small_scope_that_is_cut_keeps_its_rows(site):
    site.feed(SNAPSHOTS.replace('["id"]', '["id", "v"]') + 'scope = ["v"]')
    for on, small in enumerate((40, 40, 5), 1):
        rows = [f"{n},{region}\n" for region, size in (("big", 900), ("small", small)) for n in range(size)]
        site.put(f"2026010{on}.csv", "id,v\n" + "".join(rows), on=on)
    site.run(code=1)
    assert count(site) == 940
    answer(site, "it is true")
    assert count(site) == 905


@pytest.mark.slow
@pytest.mark.parametrize("rule", [WINDOW, WINDOW.replace('key = ["id", "day"]', "")], ids=["key", "no key"])
def test_a_back_dated_row_counts_and_does_not_widen_its_window(site, rule):
    site.feed(rule, 'id = "int"\nday = "date"')
    for last in (7, 14, 21, 28):
        rows = [f"{n},2026-01-{on:02}\n" for on in range(last - 6, last + 1) for n in range(5)]
        site.put(f"202601{last:02}.csv", "id,day\n" + "".join(rows) + "9,2026-01-02\n" * (last == 28), on=last)
    site.run()
    assert count(site) == 141


@pytest.mark.slow
@pytest.mark.parametrize(("reading", "rows"), [("it replaces", 45), ("it is wrong", 50)])
def test_a_resend_under_another_name_waits(site, reading, rows):
    site.feed()
    site.put("march.csv", ids(*range(50)))
    site.put("march_v2.csv", ids(*range(45)).replace(",x", ",y"), on=2)
    site.run(code=1)
    assert site.rows("select count(*), max(v) from f") == [(50, "x")]
    answer(site, reading)
    assert count(site) == rows


def test_events_that_come_twice_count_once(site):
    site.feed("")
    site.put("a.csv", ids(*range(40)) + "99,often\n" * 40)
    site.put("b.csv", ids(*range(40, 80)), on=2)
    site.run()
    site.put("c.csv", ids(*range(60, 100)), on=3)
    assert "c.csv repeats b.csv," in site.run(code=1).held[0]["message"] and count(site) == 120


def test_a_mistyped_year_outranks_nothing(site):
    site.feed(BY_NAME)
    lists(site, 3, 3)
    site.put("20620103.csv", ids(1), on=3)
    assert "2062-01-03" in site.run(code=1).held[0]["message"]
    assert site.rows("select distinct v from f") == [("v2",)]


def test_a_correction_that_is_cut_off_replaces_nothing(site):
    site.feed(BY_NAME)
    site.put("20260101.csv", ids(*range(50)))
    site.run()
    site.put("20260101.csv", ids(*range(10)), on=2)
    assert "cut short" in site.run(code=1).held[0]["message"] and count(site) == 50


@pytest.mark.slow
def test_cursors_and_diff_see_no_held_rows(site):
    site.feed(SNAPSHOTS)
    lists(site, 200, 200)
    site.run()
    cursor = site.project.changes("f")["cursor"]
    lists(site, 40, first=3)
    site.run(code=1)
    assert len(site.project.changes("f", cursor)["rows"]) == 0
    assert "held" in site.call("explain", "f", "id=1")[0]


@pytest.mark.slow
def test_expire_spares_what_is_held(site):
    site.feed(SNAPSHOTS + 'keep = { raw = "1d", history = "1d" }')
    lists(site, 200, 200, 40)
    site.run(code=1)
    site.project.expire()
    answer(site, "it is true")
    assert site.rows("select count(*), max(v) from f") == [(40, "v3")]


@pytest.mark.slow
def test_an_erasure_changes_no_verdict(site):
    site.feed(SNAPSHOTS)
    lists(site, 100, 100, 75)
    site.run(code=1)
    site.project.erase("f", [{"id": n} for n in range(75, 100)], reason="asked", allow_large=True)
    assert site.statuses()[-1][1] == "held"
    site.put("20260104.csv", ids(*range(100)), on=4)
    site.run()
    assert count(site) == 75


@pytest.mark.slow
def test_an_upgrade_holds_nothing_that_counted(tmp_path):
    site = Site(shutil.copytree(REPOSITORY / "tests/lakes/v2-doubtful", tmp_path / "v2"))
    for source in ("in", "people"):
        (site.root / source).mkdir()
    before = site.rows()
    assert len(before) == 40 and site.project.reprocess("f", all=True).exit_code == 0
    assert site.rows() == before and site.run().held == []
