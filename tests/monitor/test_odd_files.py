"""Odd files that are not held: each has a finding, and a setting that mends it."""

import pytest
from support.site import BY_NAME, ids

from appendload import UsageError

WINDOW = 'key = ["id", "day"]\nreceived_at = "%Y%m%d"\nmode = "window"\nwindow = "day"\n'
DAYS = 'id = "int"\nday = "date"'


def days(first, last, each=5):
    return "id,day\n" + "".join(f"{n},2026-01-{day:02}\n" for day in range(first, last + 1) for n in range(each))


def test_versions_of_a_record_in_two_parts_are_no_overlap_with_order_by(site):
    site.feed(BY_NAME + 'order_by = ["v"]')
    site.put("20260101_a.csv", "id,v\n1,a\n")
    site.put("20260101_b.csv", "id,v\n1,b\n")
    assert site.run().warnings == [] and site.findings() == []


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
    assert site.findings() == ["key", "stale"]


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


def test_a_folder_that_is_written_again_in_a_feed_without_batches(site):
    site.feed()
    for part in (1, 2):
        site.put(f"march/{part}.csv", ids(part))
    site.run()
    (site.root / "in/march/2.csv").unlink()
    site.put("march/1.csv", ids(3), on=2)
    assert "received_at pattern" in site.run().warnings[0] and site.findings() == ["removed"]


@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.slow
def test_columns_may_have_the_names_that_the_findings_use(site, keyed):
    names = ["supplier", "file", "position", "rows", "batch", "delivery", "received_at", "first_file", "subject"]
    names += ["message", "identity", "least", "deleted", "column_name"]
    rule = f'received_at = "%Y%m%d"\nmode = "window"\nwindow = "value"\nsnapshots = "*full*"\nscope = {names}\n'
    rule += f'hold_shrink = "95%"\nexpect = {{ max_shrink = "5%" }}\nkey = {["value", *names] * keyed}'
    site.feed(rule, "".join(f'{name} = "string"\n' for name in names) + 'value = "int"', '"in/{supplier}/*"')
    for name, size in (("01_full", 100), ("02_full", 10), ("03", 3), ("03_b", 3)):
        rows = "".join(f"{'N/A,' * len(names)}{n}\n" for n in range(size))
        site.put(f"a/202601{name}.csv", f"{','.join(names)},value\n{rows}")
    site.project.run()
    assert set(site.findings()) <= {"shrink", "key", "overlap", "twin"} and ("key" in site.findings()) == keyed
    assert site.views()["f"] and site.project.compact() and site.project.explain("f", {"value": 50})["versions"]
