"""`init` and `validate`."""

import json
import tomllib
from contextlib import chdir
from datetime import date
from decimal import Decimal

import pytest
from support.site import ids

from appendload import Project
from appendload.draft import fetch
from appendload.draft.supplier_folders import find_supplier_folders


def drafted(site, *arguments):
    out, _ = site.call("init", "in/*.csv", "--feed", "f", *arguments)
    return tomllib.loads((site.root / "appendload.toml").read_text())["feeds"]["f"], out


def drafted_from(site, source="in", **access):
    """The feed's settings, and the doubts as one text."""
    with chdir(site.root):
        draft = Project.init(source, feed="f", **access)
    return tomllib.loads((site.root / "appendload.toml").read_text())["feeds"]["f"], "\n".join(draft["unsure"])


def test_draft_follows_drifting_headers_and_loads_unedited(site):
    for day in range(1, 6):
        header = "Zip Code,Town,Sales" if day < 4 else "Zip Code,City,Sales,Open"
        lines = (f"0{100 + n},town {n},{n % 3}.25{',yes' * (day > 3)}\n" for n in range(day, 40))
        site.put(f"shops_2026-01-0{day}.csv", f"{header}\n{''.join(lines)}")
    feed, out = drafted(site)
    assert (feed["key"], feed["mode"], feed["received_at"]) == (["zip_code"], "snapshot", "%Y-%m-%d")
    columns = feed["columns"]
    assert (columns["zip_code"], columns["open"]) == ("string", {"type": "bool", "optional": True})
    assert columns["town"]["aliases"] == ["City"] and "- key:" in out
    site.run()
    assert site.rows("select count(*), min(zip_code) from f") == [(35, "0105")]


def test_rolling_files_suggest_a_window(site):
    for day in range(5, 10):
        lines = (f"{shop},2026-01-0{day - back},{shop % 2}\n" for shop in range(5) for back in range(1, 5))
        site.put(f"2026010{day}.csv", "shop,day,n\n" + "".join(lines))
    feed, _ = drafted(site)
    assert (sorted(feed["key"]), feed["mode"], feed["window"]) == (["day", "shop"], "window", "day")


def test_suppliers_headers_stay_text_in_the_draft(site):
    site.put("a.csv", 'id,"a""\n[x]",${HOME}\n1,b,c\n2,b,c\n')
    drafted(site)
    site.run()
    assert site.rows("select * exclude (_received_at, _file, _row, _delivery) from f order by 1")[0] == (1, "b", "c")


def test_init_never_overwrites_a_feed(site):
    site.feed()
    site.put("a.csv", "id,v\n1,a\n")
    before = (site.root / "appendload.toml").read_text()
    site.call("init", "in", "--feed", "f", code=2)
    site.project.init(str(site.root / "in"), feed="g", config=site.root / "appendload.toml")
    assert (site.root / "appendload.toml").read_text().startswith(before)


def test_each_supplier_is_read_in_its_own_way(site):
    site.put("us/20260114.csv", "id,day,amount\n1,01/13/2026,1.50\n2,01/14/2026,2.50\n")
    site.put("us/20260204.csv", "id,day,amount\n3,02/03/2026,3.50\n4,02/04/2026,?\n")
    site.put("de/14.01.2026.csv", "Nr;Datum;Betrag\n1;13/01/2026;1.000,25\n2;14/01/2026;7,25\nSumme;;\n")
    site.put("de/04.02.2026.csv", "Nr;Betrag;Datum\n3;1.500;03/02/2026\n4;2.500;04/02/2026\n")
    feed, doubts = drafted_from(site, "in/*/*.csv")
    assert (feed["source"], feed["key"], "read" in feed) == ("in/{supplier}/*.csv", ["id"], False)
    assert feed["suppliers"]["de"]["columns"]["day"] == {"aliases": ["Datum"]}
    assert feed["suppliers"]["us"]["read"] == {"nulls": ["?"], "date_order": "mdy", "decimal": "."}
    assert 'set source = "in/*/*.csv"' in doubts and "With this draft" not in doubts
    site.run()
    assert site.rows("select _supplier, day, amount from f where id in (1, 3) order by 1, 2") == [
        ("de", date(2026, 1, 13), Decimal("1000.25")),
        ("de", date(2026, 2, 3), 1500),
        ("us", date(2026, 1, 13), Decimal("1.5")),
        ("us", date(2026, 2, 3), Decimal("3.5")),
    ]


@pytest.mark.parametrize(
    ("setting", "clear", "unclear"), [("date_order", "01/13/2026", "02/03/2026"), ("decimal", "1,500.25", "1,500")]
)
def test_one_supplier_settles_nothing_for_another(site, setting, clear, unclear):
    site.put("us/a.csv", f"id|v\n1|{clear}\n")
    site.put("us/b.csv", f"id|v\n2|{unclear}\n")
    site.put("uk/a.csv", f"id|v\n1|{unclear}\n")
    feed, doubts = drafted_from(site)
    assert "read" not in feed and feed["suppliers"]["uk"] == {}
    assert f"supplier uk: read.{setting}" in doubts and "With this draft, uk/a.csv" in doubts
    assert f"read.{setting}" in site.error()
    assert site.rows("select _supplier, id from f order by id") == [("us", 1), ("us", 2)]


def test_mode_is_judged_within_each_supplier(site):
    for day in range(1, 4):
        site.put(f"2026-01-0{day}/whole/x.csv", ids(*range(day, 20)))
        site.put(f"2026-01-0{day}/news/x.csv", ids(day * 2, day * 2 + 1))
    site.put("2026-01-03/once/x.csv", ids(*range(2, 20)))
    feed, _ = drafted_from(site)
    assert (feed["source"], feed["mode"]) == ("in/*/{supplier}/**", "upsert")
    assert feed["suppliers"] == {"whole": {"mode": "snapshot"}}
    site.run()
    assert site.rows("select _supplier, count(*) from f group by 1 order by 1") == [
        ("news", 6),
        ("once", 18),
        ("whole", 17),
    ]


@pytest.mark.parametrize(
    "folders",
    [
        "2025/ 2026/",
        "2026-01/ 2026-02/",
        "year=2026/month=01/ year=2026/month=02/",
        "part-0/ part-1/",
        "jan/ Feb/",
        "2026-Q1/ 2026-Q2/",
        "sales_20260101/ sales_20260102/",
        "full/ delta/",
        "archive/ ",
        "acme/2025/ acme/2026/",
    ],
)
def test_times_counters_and_stages_are_not_suppliers(folders):
    assert find_supplier_folders("in", [f"{folder}a.csv" for folder in folders.split(" ")]) is None


@pytest.mark.parametrize(
    ("source", "folder", "expected"),
    [
        ("in/**/*.csv", "{}/2026", "in/{supplier}/**/*.csv"),
        ("in/**/*/*.csv", "{}", "in/**/{supplier}/*.csv"),
        ("in/2026-*/*/*.csv", "2026-01/{}", "in/2026-*/{supplier}/*.csv"),
        ("s3://b/shop_*/*.csv", "shop_{}", "s3://b/shop_{supplier}/*.csv"),
        ("s3://b", "{}", "s3://b/{supplier}/**"),
    ],
)
def test_the_rest_of_the_glob_is_kept(source, folder, expected):
    layout = find_supplier_folders(source, [f"{folder.format(name)}/a.csv" for name in ("us", "de")])
    assert (layout.source, set(layout.suppliers.values())) == (expected, {"us", "de"})


def test_folders_of_different_reports_are_not_suppliers(site):
    site.put("orders/a.csv", "id,day,amount\n1,2026-01-01,1.50\n")
    site.put("orders/b.csv", "id,day,amount\n2,2026-01-02,2.50\n")
    site.put("customers/a.csv", "id,name,city\n1,Ann,Rome\n")
    feed, doubts = drafted_from(site)
    assert (feed["source"], list(feed["columns"])) == ("in/orders/**", ["id", "day", "amount"])
    assert "other reports, as few of their columns match: customers" in doubts


def test_what_is_left_out_is_named(site, monkeypatch):
    monkeypatch.setattr(fetch, "_SUPPLIERS", 2)
    for file in ("acme/a.csv", "bolt/a.csv", "cora/a.csv", "loose.csv"):
        site.put(file, ids(1, 2))
    _, doubts = drafted_from(site)
    assert "feed's settings: cora." in doubts and "will not be loaded: loose.csv." in doubts


def test_paths_and_suppliers_names_stay_text(site):
    names = ['a"].b ${HOME}', "plain", "two\nlines"]
    for name in names:
        site.write(f"${{in}}/{name}/a.csv", "id,day\n1,13/01/2026\n")
    feed, doubts = drafted_from(site, "${in}")
    assert (feed["source"], list(feed["suppliers"])) == ("$${in}/{supplier}/**", names[:2])
    assert '"two\\nlines" needs settings of its own' in doubts
    site.run()
    assert site.rows("select count(distinct _supplier) from f") == [(3,)]


def test_source_on_s3_may_name_its_suppliers(site, bucket):
    drop = bucket()
    drop.put("us_a.csv", "id,name,city\n1,Ann,Rome\n")
    drop.put("de_a.csv", "Nr;Kunde;Ort\n1;Bo;Ulm\n")
    drafted_from(site, f"s3://{drop.name}/{{supplier}}_*.csv", endpoint_url=drop.endpoint)
    site.run()
    assert site.rows("select _supplier, name, city from f order by 1") == [("de", "Bo", "Ulm"), ("us", "Ann", "Rome")]


def test_validate_reports_and_writes_nothing(site):
    site.feed()
    site.write("good.csv", "id;v\n1;a\n")
    site.write("bad.csv", "id,v\n1,a\nx,b\n")
    assert json.loads(site.call("validate", "f", "good.csv", "--json")[0])["rows"] == 1
    assert 'bad.csv line 3: id "x"' in site.call("validate", "f", "bad.csv", code=1)[0]
    assert not site.lake.exists()
