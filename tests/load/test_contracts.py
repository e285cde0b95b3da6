"""Columns are added, renamed and widened; old loads serve until they are reprocessed."""

from datetime import datetime
from decimal import Decimal

import pytest

from appendload import UsageError

STALE = "select file, status, stale from deliveries order by file"


def test_new_column_is_recovered_with_the_supplier_gone(site):
    site.feed()
    site.put("a.csv", "id,v,w\n1,a,7\n")
    site.run()
    (site.root / "in/a.csv").unlink()
    site.feed(columns='id = "int"\nv = "string"\nw = "int"')
    assert site.run().outcomes == []
    assert site.rows("select id, w from f") == [(1, None)] and site.rows(STALE) == [("a.csv", "loaded", True)]
    assert "appendload reprocess f" in site.call("status")[0]
    site.call("reprocess")
    assert site.rows("select id, w from f_versions") == [(1, 7)] and site.rows(STALE) == [("a.csv", "loaded", False)]
    assert site.project.reprocess().outcomes == []
    assert len(site.project.reprocess(all=True).outcomes) == 1
    site.feed()
    assert site.rows(STALE) == [("a.csv", "loaded", False)]


def test_failed_reprocess_leaves_the_older_load_serving(site):
    site.feed()
    site.put("a.csv", "id,v\n1,a\n")
    site.run()
    site.feed(columns='id = "int"\nv = { type = "string", isin = ["b"] }')
    assert site.project.reprocess().exit_code == 1
    site.run()
    assert site.rows() == [(1, "a")]
    assert site.rows("select status, stale, error like '%not one of%' from deliveries") == [("loaded", True, True)]


def test_renamed_columns_keep_their_old_values(site):
    site.feed(columns='id = "int"\nv = { type = "string", aliases = ["Net Value"] }')
    site.put("a.csv", "id,Net Value\n1,old\n2,old\n")
    site.run()
    site.feed('key = ["nr"]', 'nr = { type = "int", aliases = ["id"] }\nnet_value = "string"')
    site.put("b.csv", "nr,net_value\n2,new\n", on=2)
    site.run()
    assert site.rows("select nr, net_value from f order by nr") == [(1, "old"), (2, "new")]
    site.feed('key = ["other"]', 'other = "int"')
    with pytest.raises(UsageError, match="reprocess"):
        site.rows("from f")


@pytest.mark.parametrize(
    ("was", "now", "text", "value"),
    [
        ("decimal(5,2)", "decimal(9,3)", "1.25", Decimal("1.250")),
        ("int", "decimal(5,2)", "12", Decimal(12)),
        ("int", "float", "12", 12.0),
        ("decimal(5,2)", "float", "0.10", 0.1),
        ("date", "timestamp", "2026-01-02", datetime(2026, 1, 2)),
        ("int", "decimal(5,2)", "1234", None),
        ("int", "float", "9007199254740993", None),
        ("decimal(5,2)", "decimal(5,1)", "1.25", None),
        ("decimal(5,2)", "int", "1.5", None),
        ("int", "string", "007", None),
        ("timestamp", "date", "2026-01-02 10:00", None),
        ("timestamp", "timestamptz", "2026-01-02 10:00", None),
    ],
)
def test_type_change_is_exact_or_says_to_reprocess(site, was, now, text, value):
    site.feed(columns=f'id = "int"\nv = "{was}"')
    site.put("a.csv", f"id,v\n1,{text}\n")
    site.run()
    site.feed('key = ["id"]\nmode = "snapshot"\nscope = ["v"]', f'id = "int"\nv = "{now}"')
    if value is not None:
        assert site.rows() == [(1, value)]
        return
    for query in ("select count(*) from f where v is not null", "select id, v from f_versions where id = 1"):
        with pytest.raises(UsageError, match="appendload reprocess f"):
            site.rows(query)
    assert site.project.status()["feeds"][0]["stale"] == 1
    assert site.rows("select status from deliveries") == [("loaded",)]
