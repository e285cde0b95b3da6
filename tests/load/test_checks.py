"""Findings, and F_restatements."""

from datetime import timedelta

from support.site import BY_NAME, day

from appendload import times

WINDOW = BY_NAME + 'mode = "window"\nwindow = "d"\ndeleted_when = "v = \'gone\'"'


def found(site, **options):
    return [(one["check_name"], one["message"]) for one in site.project.check(**options)]


def test_each_missing_time_is_named_in_the_feeds_zone(site):
    expect = 'expect = { schedule = "0 6 * * 1,3,5", grace = "6h", skip = [2026-01-09] }\ntimezone = "Asia/Tokyo"'
    site.feed(BY_NAME + expect)
    for number in (2, 8):  # Friday's, and Wednesday's a day late.
        site.put(f"2026010{number}.csv", f"id,v\n1,{number}\n")
    site.run()
    assert found(site, at="2026-01-12T11:59+09:00") == [("missing", "no delivery for 2026-01-05 06:00 Asia/Tokyo.")]
    assert "2026-01-12 06:00" in found(site, at="2026-01-12T12:00+09:00")[1][1]


def test_what_the_ledger_shows_is_found_and_is_a_view(site):
    rule = BY_NAME + 'mode = "snapshot"\nmax_bad_rows = 1'
    site.feed(rule)
    site.put("20260101.csv", "id,v,old\n1,a,\n2,a,\n3,a,\n4,a,\n5,a,\n")
    site.put("20260102.csv", "id,v,old\n1,a,\n2,a,\n3,a,\n4,a,\n")
    site.run()
    assert site.call("check")[0] == "All is well.\n"
    site.put("20260103.csv", "id,v,new\n1,a,\n")
    site.put("20260104.csv", "id,v,new\n1,a,\nx,a,\n")
    site.put("20260105.csv", "broken\n")
    site.run(code=1)
    site.put("20260106.csv", "id,v\n1,a\n")
    site.project.extract()
    assert [check for check, _ in found(site)] == ["incomplete", "failed", "columns", "columns"]
    assert [text for _, text in found(site)[2:4]] == [
        '"new" appeared in 20260103.csv.',
        '"old" vanished from 20260103.csv.',
    ]
    assert sorted(site.rows("select check_name, message from findings")) == sorted(found(site))
    site.feed(rule + "\nmin_rows = 1")
    assert {"pending", "stale"} < {check for check, _ in found(site, at=times.now() + timedelta(hours=2))}


def test_own_checks_and_broken_ones_are_findings(site):
    site.feed(more='[feeds.other]\nsource = "none/*"\ncolumns = { id = "int" }')
    site.put("a.csv", "id,v\n1,\n2,x\n")
    site.run()
    site.write("views/blanks.sql", "select id from f where v is null")
    for name, sql in (("a", "from blanks"), ("b", "from nowhere"), ("c", "select v::int from f"), ("d", "from other")):
        site.write(f"checks/{name}.sql", sql)
    assert [check for check, _ in found(site)] == ["a", "b", "broken"] and "1 row: {'id': 1}" in found(site)[0][1]
    assert [check for check, _ in found(site, feeds="other")] == ["b"]


def test_restatements_and_holes(site):
    site.feed(WINDOW, 'id = "int"\nd = "date"\nv = "string"')
    rows = {
        4: "1,2026-01-01,a 2,2026-01-02,a 3,2026-01-02,a 4,2026-01-03,a",
        5: "1,2026-01-01,b 2,2026-01-02,a 4,2026-01-03,gone 5,2026-01-04,a",
        9: "3,2026-01-07,a",
    }
    for number, text in rows.items():
        site.put(f"2026010{number}.csv", "id,d,v\n" + text.replace(" ", "\n"))
    site.run()
    query = "select received_at, new, changed, unchanged, deleted, max_age_days from f_restatements order by 1"
    assert site.rows(query) == [(day(4), 4, 0, 0, 0, None), (day(5), 1, 1, 1, 2, 4), (day(9), 1, 0, 0, 0, None)]
    assert found(site) == [("hole", "no file has d after 2026-01-04 and before 2026-01-07.")]
