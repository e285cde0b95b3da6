"""`init` and `validate`."""

import json
import tomllib


def drafted(site, *arguments):
    out, _ = site.call("init", "in/*.csv", "--feed", "f", *arguments)
    return tomllib.loads((site.root / "appendload.toml").read_text())["feeds"]["f"], out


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


def test_validate_reports_and_writes_nothing(site):
    site.feed()
    site.write("good.csv", "id;v\n1;a\n")
    site.write("bad.csv", "id,v\n1,a\nx,b\n")
    assert json.loads(site.call("validate", "f", "good.csv", "--json")[0])["rows"] == 1
    assert 'bad.csv line 3: id "x"' in site.call("validate", "f", "bad.csv", code=1)[0]
    assert not site.lake.exists()
