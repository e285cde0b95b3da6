"""Files that make a table wrong without breaking the contract: each has a finding, and a setting that mends it."""

import shlex

import pytest
from support.site import BY_NAME, ids

from appendload import UsageError

SNAPSHOTS = BY_NAME + 'mode = "snapshot"\n'
WINDOW = 'key = ["id", "day"]\nreceived_at = "%Y%m%d"\nmode = "window"\nwindow = "day"\n'
DAYS = 'id = "int"\nday = "date"'


def days(first, last, each=5):
    return "id,day\n" + "".join(f"{n},2026-01-{day:02}\n" for day in range(first, last + 1) for n in range(each))


def regions(**sizes):
    return "id,v\n" + "".join(f"{n},{region}\n" for region, size in sizes.items() for n in range(size))


def count(site):
    return site.rows("select count(*) from f")[0][0]


def test_a_back_dated_row_is_found_by_the_run_and_window_span_mends_it(site):
    site.feed(WINDOW, DAYS)
    for last in (7, 14, 21):
        site.put(f"202601{last:02}.csv", days(last - 6, last))
    assert site.run().warnings == []
    site.put("20260128.csv", days(22, 28) + "0,2026-01-02\n")
    [warning] = site.run().warnings
    assert "20260128.csv deleted 99 of the 100 rows" in warning and "window_span" in warning
    assert site.run().warnings == [] and site.findings() == ["deletes"]
    site.feed(WINDOW + 'window_span = "7d"', DAYS)
    assert count(site) == 140 and site.findings() == []
    assert site.rows("select max(covers) from deliveries where file = '20260128.csv'") == [
        ("day after 2026-01-21 00:00:00 up to 2026-01-28",)
    ]


@pytest.mark.parametrize(
    ("before", "after", "limit", "found"),
    [
        (90, 60, "", False),
        (90, 59, "", True),
        (21, 2, "", False),
        (21, 1, "", True),
        (90, 59, '"50%"', False),
        (90, 85, "4", True),
        (60_000, 30_000, "", True),
        (60_000, 50_000, "", False),
    ],
)
def test_how_many_deletes_are_a_finding(site, before, after, limit, found):
    site.feed(SNAPSHOTS + (limit and f"expect = {{ max_deletes = {limit} }}"))
    site.put("20260101.csv", ids(*range(before)))
    site.put("20260102.csv", ids(*range(after)))
    assert len(site.run().warnings) == found and site.findings() == ["deletes"] * found


def test_snapshots_without_a_key_delete_only_what_their_number_falls_by(site):
    site.feed('received_at = "%Y%m%d"\nmode = "snapshot"')
    for number, size in ((1, 90), (2, 90), (3, 30)):
        site.put(f"2026010{number}.csv", ids(*range(size)))
    [warning] = site.run().warnings
    assert "20260103.csv deleted 60 of the 90" in warning


def test_shrinking_goes_by_scope(site):
    rule = 'key = ["id", "v"]\nreceived_at = "%Y%m%d"\nmode = "snapshot"\nscope = ["v"]\n'
    site.feed(rule + 'expect = { max_shrink = "20%" }')
    for number, text in enumerate((regions(big=15), regions(small=5), regions(big=15), regions(big=5, small=4)), 1):
        site.put(f"2026010{number}.csv", text)
    site.run()
    [finding] = site.project.check()
    assert finding["message"].startswith("20260104.csv for v big has 5 rows, down from 15")
    site.feed(rule + 'hold_shrink = "20%"')
    site.project.compact()
    assert count(site) == 15 + 4 and site.findings() == ["incomplete"]
    site.put("20260105.csv", regions(big=5))
    site.run()
    assert count(site) == 5 + 4 and site.findings() == []


def test_versions_of_a_record_in_two_parts_are_no_overlap_with_order_by(site):
    site.feed(BY_NAME + 'order_by = ["v"]')
    site.put("20260101_a.csv", "id,v\n1,a\n")
    site.put("20260101_b.csv", "id,v\n1,b\n")
    assert site.run().warnings == [] and site.findings() == []


def test_files_without_a_key_that_repeat_each_other(site):
    site.feed("")
    site.put("a.csv", ids(*range(40)) + "99,often\n" * 40)
    site.put("b.csv", ids(*range(40, 80)) + "99,often\n" * 40, on=2)
    assert site.run().warnings == []
    site.put("c.csv", ids(*range(60, 100)), on=3)
    assert "c.csv repeats rows of b.csv, so 20 of its 40 rows" in site.run().warnings[0]
    site.put("a (1).csv", ids(*range(40)) + "99,often\n" * 40, on=4)
    assert "a (1).csv has the same bytes as a.csv" in site.run().warnings[0]
    site.call(*shlex.split(site.project.check()[-1]["command"])[1:])
    assert site.findings() == ["twin"] and count(site) == 200


def test_a_file_from_the_future(site):
    site.feed(BY_NAME)
    site.put("20620101.csv", ids(1))
    site.put("20260105.csv", ids(1), on=5)
    assert "2062-01-01" in site.run().warnings[0]
    assert site.findings() == site.findings(at="2026-01-02") == ["future"]


@pytest.mark.parametrize(("day", "found"), [("2062-01-07", True), ("2026-02-07", True), ("2026-01-10", False)])
def test_a_window_value_far_beyond_the_others(site, day, found):
    site.feed(WINDOW, DAYS)
    site.put("20260107.csv", days(1, 7) + f"0,{day}\n")
    assert len(site.run().warnings) == found and site.findings() == ["future"] * found


def test_a_key_that_gained_a_column(site):
    site.feed()
    site.put("a.csv", ids(1, 2))
    site.run()
    site.feed('key = ["id", "shop"]', 'id = "int"\nv = "string"\nshop = "string"')
    site.put("b.csv", "id,v,shop\n1,y,north\n", on=2)
    assert "a.csv lacks the key column shop, so 1 record counts twice" in site.run().warnings[0]
    assert site.findings() == ["stale", "key"]


def test_an_accepted_finding_stays_quiet_and_a_new_one_does_not(site):
    site.feed('key = ["v"]')
    site.put("a.csv", "id,v\n1,N/A\n2,NA\n")
    [warning] = site.run().warnings
    [finding] = site.project.check()
    assert f"[{finding['id']}]" in warning and f"[{finding['id']}]" in site.call("check", code=1)[0]
    with pytest.raises(UsageError, match="no finding"):
        site.project.accept("f", "0123456789", reason="fine")
    site.call("accept", "f", finding["id"], "--reason", "It is a real code")
    site.put("b.csv", "id,v\n3,N/A\n", on=2)
    assert site.run().warnings == [] and site.findings() == site.rows("from findings") == []
    site.put("c.csv", "id,v\n3,NULL\n", on=3)
    assert len(site.run().warnings) == 1 and site.findings() == ["key"]


def test_a_back_dated_row_in_a_backlog_and_without_a_key(site):
    site.feed(WINDOW.replace('key = ["id", "day"]', ""), DAYS)
    for day in range(1, 15):
        site.put(f"202601{day:02}.csv", days(day, day, each=30) + "0,2026-01-02\n" * (day == 4))
    [warning] = site.run().warnings
    assert "20260104.csv deleted 59 of the 60 rows" in warning and site.findings() == ["deletes"]


def test_a_resend_in_another_batch(site):
    site.feed()
    site.put("march.csv", ids(1, 2))
    site.put("march_v2.csv", ids(1), on=2)
    assert "march_v2.csv looks like a resend of march.csv" in site.run().warnings[0]
    site.feed("key = ['id']\nrevision = '_v([0-9]+)'")
    assert site.rows() == [(1, "x")] and site.findings() == []


def test_a_folder_that_is_written_again_in_a_feed_without_batches(site):
    site.feed()
    for part in (1, 2):
        site.put(f"march/{part}.csv", ids(part))
    site.run()
    (site.root / "in/march/2.csv").unlink()
    site.put("march/1.csv", ids(3), on=2)
    assert "received_at pattern" in site.run().warnings[0] and site.findings() == ["removed"]


@pytest.mark.parametrize(
    ("name", "numbers", "said"), [("a", range(10), "cut short"), ("b", range(50, 100), "share no key")]
)
def test_a_replacement_that_is_no_correction(site, name, numbers, said):
    site.feed(BY_NAME + 'revision = "modified"')
    site.put("20260101a.csv", ids(*range(50)))
    site.run()
    site.put(f"20260101{name}.csv", ids(*numbers), on=2)
    assert said in site.run().warnings[0]


@pytest.mark.parametrize("keyed", [True, False])
def test_columns_may_have_the_names_that_the_findings_use(site, keyed):
    names = ["supplier", "file", "position", "rows", "batch", "delivery", "received_at", "first_file", "subject"]
    names += ["message", "identity", "least", "deleted", "column_name"]
    rule = f'received_at = "%Y%m%d"\nmode = "window"\nwindow = "value"\nsnapshots = "*full*"\nscope = {names}\n'
    rule += f'hold_shrink = "95%"\nexpect = {{ max_shrink = "5%" }}\nkey = {["value", *names] * keyed}'
    site.feed(rule, "".join(f'{name} = "string"\n' for name in names) + 'value = "int"', '"in/{supplier}/*"')
    for name, size in (("01_full", 100), ("02_full", 10), ("03", 3), ("03_b", 3)):
        rows = "".join(f"{'N/A,' * len(names)}{n}\n" for n in range(size))
        site.put(f"a/202601{name}.csv", f"{','.join(names)},value\n{rows}")
    site.run()
    assert set(site.findings()) == {"deletes", "shrink", *(("key", "overlap") if keyed else ("twin",))}
    assert site.views()["f"] and site.project.compact() and site.project.explain("f", {"value": 50})["versions"]
