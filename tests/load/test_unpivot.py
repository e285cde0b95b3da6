"""A column for each period."""

import io
import json
import re
from datetime import date

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.stored_bytes import holding

from appendload import Project, UsageError

COLUMNS = 'state = "string"\nday = "date"\ndoses = "int"'
AS_TEXT = COLUMNS.replace("date", "string")
ROWS = "select state, day(day), doses from f order by all"
WANTED = [("Ohio", 1, 3), ("Ohio", 2, 4), ("Utah", 1, 2), ("Utah", 2, None)]


def feed(site, more="", rule="", columns=COLUMNS):
    site.feed(f'key = ["state", "day"]\nread.unpivot = {{ names = "day", values = "doses"{more} }}\n{rule}', columns)


def workbook(*rows):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(out)
    return out.getvalue()


def parquet():
    table = pa.table({"State": ["Ohio", "Utah"], "2026-01-01": [3, 2], "2026-01-02": [4.0, None]})
    pq.write_table(table, out := io.BytesIO())
    return out.getvalue()


FILES = {
    "plain.csv": "State,2026-01-01,2026-01-02\nOhio,3,4\nUtah,2,\n",
    "title.csv": "Doses by state\n\nSTATE;1 Jan 2026;2 Jan 2026\nOhio;3;4\nUtah;2;\n",
    "long.csv": "state,day,doses\nOhio,2026-01-01,3\nOhio,2026-01-02,4\nUtah,2026-01-01,2\nUtah,2026-01-02,\n",
    "dates.xlsx": workbook(["Doses"], [], ["State", date(2026, 1, 1), date(2026, 1, 2)], ["Ohio", 3, 4], ["Utah", 2]),
    "fields.json": json.dumps(
        [{"state": "Ohio", "2026-01-01": 3, "2026-01-02": 4}, {"state": "Utah", "2026-01-01": 2, "2026-01-02": None}]
    ),
    "typed.parquet": parquet(),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.slow
def test_each_cell_is_a_row_and_one_can_be_erased(site, name):
    feed(site)
    site.put(name, FILES[name])
    site.run()
    assert site.rows(ROWS) == WANTED and site.findings() == []
    site.project.erase("f", {"state": "Utah", "day": "2026-01-01"}, reason="They asked")
    assert site.rows(ROWS) == [*WANTED[:2], WANTED[3]]
    site.project.erase("f", {"state": "Ohio"}, reason="They asked")
    feed(site, rule="max_bad_rows = 1")
    assert site.project.reprocess().exit_code == 0
    assert site.rows(ROWS) == WANTED[3:] and not holding(site.lake, "Ohio")


def test_a_header_that_is_no_period_fails_the_file_until_it_is_left_out(site):
    feed(site, rule='max_bad_rows = "90%"')
    site.put("a.csv", "State,2026-01-01,2026-01-02,Notes\nOhio,3,4,fine\nUtah,2,,\n")
    assert '"Notes"' in (error := site.error()) and "read.unpivot.skip" in error
    feed(site, ', skip = "Notes"')
    site.run()
    assert site.rows(ROWS) == WANTED


@pytest.mark.parametrize(
    "headers", ["Q1,Q2,Total", "Jan,Feb,Q1", "Jan-26,Feb-26,YTD 26", "2026Q1,2026Q2,FY2026", "2026-W01,2026-W02,Q1"]
)
def test_a_total_is_not_taken_for_a_period_that_is_text(site, headers):
    feed(site, columns=AS_TEXT)
    site.put("a.csv", f"State,{headers}\nOhio,3,4,7\n")
    assert f'"{headers.rpartition(",")[2]}" looks like a total' in site.error()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "skip", "footer"),
    [
        ("State,Jan,Feb,Total\nOhio,3,4,7\nUtah,1,2,3\n", ', skip = "Total"', ""),
        ("State,Jan,Feb\nOhio,3,4\nUtah,1,2\nTotal,4,6\n", "", 'read.footer = "^Total"'),
    ],
)
def test_an_erasure_does_not_turn_a_doubtful_total_into_records(site, content, skip, footer):
    feed(site, columns=AS_TEXT)
    site.put("a.csv", content)
    site.run(code=1)
    assert site.project.erase("f", {"state": "Ohio"}, reason="They asked", allow_large=True)["unreadable"]
    feed(site, skip, footer, AS_TEXT)
    site.run()
    site.project.erase("f")
    assert site.rows("select state, doses from f order by all") == [("Utah", 1), ("Utah", 2)]
    assert not holding(site.lake, "Ohio")


@pytest.mark.slow
def test_a_column_that_is_skipped_only_after_an_erasure_fails_its_file(site):
    feed(site, columns=AS_TEXT)
    site.put("a.csv", "State,Jan,Feb,Plan\nOhio,3,4,9\nUtah,1,2,5\n")
    site.run()
    site.project.erase("f", {"state": "Ohio"}, reason="They asked", allow_large=True)
    feed(site, ', skip = "Plan"', columns=AS_TEXT)
    [failed] = site.project.reprocess().failed
    assert 'rows for "Plan"' in failed.error


@pytest.mark.parametrize("headers", ["Q3 2025,Q4 2025,Jan 2026", "2023,2024*,2025 (provisional)", "Jan,Feb,Mar,YTD"])
def test_init_leaves_out_only_what_is_named_like_a_total(site, headers):
    site.put("a.csv", f"account,{headers}\nRent{',1' * (headers.count(',') + 1)}\n")
    Project.init(str(site.root / "in"), feed="f", config=site.root / "appendload.toml")
    site.run()
    assert site.rows("select count(*) from f") == [(3,)]


@pytest.mark.parametrize(("glob", "said"), [("archive/", "archive/**"), ("./old/*", '"old/*"'), ("[z-a]", "no glob")])
def test_an_exclude_that_can_match_nothing_is_refused(site, glob, said):
    site.feed(f'exclude = ["{glob}"]')
    with pytest.raises(UsageError, match=re.escape(said)):
        site.run()


def test_a_bad_cell_costs_one_row_and_a_header_that_can_be_read_in_two_ways_is_refused(site):
    feed(site, rule="max_bad_rows = 1")
    site.put("a.csv", "State,2026-01-01,2026-01-02\nOhio,3,4\nUtah,2,many\n")
    site.put("b.csv", "State,01/02/2026,01/03/2026\nOhio,3,4\n")
    assert "date_order" in site.error() and site.rows(ROWS) == WANTED[:3]
    assert site.rows("select _line, column_name, value from f_rejects") == [(3, "doses", "many")]


@pytest.mark.parametrize("name", ["plain.csv", "dates.xlsx", "total.csv"])
def test_init_drafts_it(site, name):
    site.put(name, FILES.get(name, "State,2026-01-01,2026-01-02,Total\nOhio,3,4,7\nUtah,2,,2\n"))
    site.call("init", "in", "--feed", "f")
    site.run()
    assert site.rows(ROWS.replace("doses", "value")) == WANTED


def test_an_excluded_file_is_not_copied_and_keeps_the_rows_that_it_has(site):
    site.feed('key = ["id"]\nwhen_removed = "withdraw"\nexclude = ["archive/**"]')
    for number, name in enumerate(["a.csv", "new/b_draft.csv", "archive/2025/c.csv"]):
        site.put(name, f"id,v\n{number},x\n")
    site.run()
    site.feed('key = ["id"]\nwhen_removed = "withdraw"\nexclude = ["archive/**", "*_draft.csv"]')
    site.put("new/b_draft.csv", "id,v\n5,x\n", on=2)
    assert site.run().outcomes == [] and site.rows() == [(0, "x"), (1, "x")] and site.findings() == []


def test_a_record_says_nothing_of_a_period_for_which_it_has_no_field(site):
    feed(site)
    site.put("a.jsonl", '{"state": "Utah", "2026-01-01": 2, "2026-01-02": 9}')
    site.put("b.jsonl", '{"state": "Ohio", "2026-01-01": 3, "2026-01-02": 4}\n{"state": "Utah", "2026-01-02": null}', 2)
    site.run()
    assert site.rows(ROWS) == WANTED


@pytest.mark.parametrize(("header", "said"), [("", "no header"), ("NA", '"NA"'), ("2026-01-01", "twice")])
def test_no_column_is_dropped_for_its_header(site, header, said):
    feed(site, rule='max_bad_rows = "90%"')
    site.put("a.csv", f"State,2026-01-01,{header},2026-01-03\nOhio,1,2,3\n")
    assert said in site.error()


@pytest.mark.parametrize(
    ("content", "key"),
    [
        ("store,2024,2025\n1,10,20\n2,30,40\n", '["store", "year"]'),
        ("id,market,margin\n1,10,20\n2,30,40\n", '["id"]'),
        ("id,Q1,Q2\n1,yes,20\n2,no,40\n", '["id"]'),
    ],
)
def test_init_keys_by_period_and_leaves_other_tables_as_they_are(site, content, key):
    site.put("a.csv", content)
    Project.init(str(site.root / "in"), feed="f", config=site.root / "appendload.toml")
    assert f"key = {key}" in (site.root / "appendload.toml").read_text()
