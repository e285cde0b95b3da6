"""A publish that goes by the cursor ends with the view's rows, whatever the rule and whatever happened to the feed."""

import random

import pytest
from support.open_tables import COLUMNS, Warehouse

pytestmark = pytest.mark.slow
DAYS = ["2026-01-01", "2026-01-02", "2026-01-03", "2026-02-01"]
RULES = {
    "snapshot": 'key = ["id"]\nmode = "snapshot"',
    "window": 'key = ["id", "day"]\nmode = "window"\nwindow = "day"',
    "scope": 'key = ["id"]\nmode = "snapshot"\nscope = ["day"]',
    "no key": "",
    "order_by": 'key = ["id"]\norder_by = ["day"]',
}


@pytest.mark.parametrize(("rule", "kind"), zip(RULES, ["iceberg", "delta"] * 3, strict=False))
def test_random_history_of_two_suppliers(site, rule, kind):
    out, luck, loaded = Warehouse(site, kind), random.Random(rule), set()
    out.configure('partition_by = ["_supplier", "day"]', rule=RULES[rule], source='"in/{supplier}/*.csv"')
    for step in range(1, 10):
        if len(loaded) > 1 and step % 4 == 0:
            loaded.remove(name := luck.choice(sorted(loaded)))
            site.project.retract("f", name, reason="wrong", all=True)
        else:
            loaded.add(name := f"{luck.choice('ab')}/{luck.randrange(4)}.csv")  # Some are new versions.
            rows = [f"{n},{luck.choice(DAYS)},{step}\n" for n in luck.sample(range(6), 3)]
            site.put(name, "id,day,v\n" + "".join(rows), on=step * 7 % 29 + 1)  # Some are late.
            site.run()
        if step % 3 == 0:
            site.project.compact()
        out.check(allow_empty=True)


@pytest.mark.parametrize("kind", ["iceberg", "delta"])
def test_table_follows_a_feeds_config_with_no_new_file(site, kind):
    out = Warehouse(site, kind)
    out.configure()
    out.load(1, "1,2026-01-01,01", "2,,02", "3,2026-01-03,03")
    out.load(2, "1,2026-01-02,04", "2,,05")
    out.check()
    for feed in [
        {"rule": 'key = ["id"]\nmode = "snapshot"'},
        {"rule": 'key = ["id"]\ndeleted_when = "v = \'05\'"'},
        {"rule": 'key = ["id", "v"]'},
        {"columns": COLUMNS.replace('v = "string"', 'v = { type = "string", nulls = ["05"] }')},
        {"columns": COLUMNS.replace('"string"', '"int"')},
        {"columns": COLUMNS.replace('v = "string"', "")},
    ]:
        before = out.rows()
        out.configure(**feed)
        site.project.reprocess("f")
        assert out.check()["committed"] and out.rows() != before
