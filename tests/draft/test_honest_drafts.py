"""`init` drafts for the files that agree, says what it loosens, and tries its own draft."""

import io
import json
import tomllib
import zipfile
from contextlib import chdir
from datetime import datetime
from decimal import Decimal

import openpyxl
import pytest

from appendload import Project
from appendload.draft.given import from_options
from appendload.draft.rule import time_pattern
from appendload.errors import DataError, UsageError


class Drafted:
    def __init__(self, site, files, **read):
        for name, content in files.items():
            site.put(name, content)
        with chdir(site.root):
            self.result = Project.init("in", feed="f", read=read)
        self.text = (site.root / "appendload.toml").read_text()
        self.feeds = tomllib.loads(self.text)["feeds"]
        self.feed = self.feeds[self.result["feed"]]
        self.columns, self.read = self.feed["columns"], self.feed.get("read", {})
        self.doubts = "\n".join(self.result["unsure"])
        self.outcome = tuple(self.result[name] for name in ("rows_loaded", "rows_refused", "files_failed"))


def sales(first=1, count=10):
    return "id,qty,amount\n" + "".join(f"{n},{n % 7},{n}.25\n" for n in range(first, first + count))


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(f"{name}.txt", text)
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def test_column_with_a_blank_header_is_kept(site):
    draft = Drafted(site, {"a.csv": ",name,score\n0,Ann,1.5\n1,Bo,2.5\n"})
    assert draft.columns["unnamed"] == {"type": "int", "aliases": [""]} and draft.outcome == (2, 0, 0)


@pytest.mark.parametrize(
    "fault",
    [
        sales().replace("5,5,", "5,oops,"),
        sales().replace("5,5,5.25\n", "5,5\n"),
        sales()[:-8],
        "id,qty,amount\n" + "x,y,z\n" * 10,
        "id,qty\n1,2\n",
        sales().partition("\n")[2],
        "<html><body><h1>Bad gateway</h1></body></html>\n",
        "error,message\n500,try again\n",
        b"\x1f\x8b\x08\x00cut",
        sales() + "10,3,10.25\n",
    ],
    ids=["cell", "short", "cut", "text", "column", "header", "page", "other", "gzip", "twice"],
)
def test_one_faulty_file_is_named_and_changes_nothing(site, fault):
    files = {f"2026010{day}.csv": fault if day == 3 else sales(day * 10) for day in range(1, 6)}
    draft = Drafted(site, files)
    assert draft.columns == {"id": "int", "qty": "int", "amount": "decimal(18,2)"} and draft.feed["key"] == ["id"]
    assert draft.read == {"decimal": "."} and "max_bad_rows" not in draft.feed
    assert draft.outcome[::2] == (40, 1) and "20260103.csv" in draft.doubts and "20260103.csv" in draft.text


def test_few_bad_rows_are_allowed_aloud(site):
    draft = Drafted(site, {"a.csv": sales(count=100).replace("\n5,5,", "\n5,oops,")})
    assert (draft.columns["qty"], draft.feed["max_bad_rows"], draft.outcome) == ("int", "1%", (99, 1, 0))
    assert "max_bad_rows: " in draft.doubts and "loosens" in draft.text


def test_many_bad_rows_are_not_allowed(site):
    site.put("a.csv", sales() + "11,1,1.25,extra\n" * 4 + "12,1,1.25\n")
    out, err = site.call("init", "in", "--feed", "f", code=1)
    assert "0 rows loaded, 4 rows refused, 1 file failed" in out and "Nothing loads" in err
    assert "max_bad_rows" not in tomllib.loads((site.root / "appendload.toml").read_text())["feeds"]["f"]


def test_text_among_numbers_is_explained(site):
    draft = Drafted(site, {"a.csv": "route_id,v\n" + "".join(f"{n},a\n" for n in [*range(30), "9X"])})
    assert draft.columns["route_id"] == "string" and 'because of values such as "9X"' in draft.doubts


@pytest.mark.parametrize(
    ("header", "values", "expected"),
    [
        ("amount", "10 20", "decimal(18,2)"),
        ("amount", "0.1 0.30000000000000004", "decimal(38,28)"),
        ("cost", "1.5E-9 0.25", "decimal(38,18)"),
        ("weight", "1.2500000 2.1234567", "decimal(38,7)"),
        ("weight", "1.5 2.1234", "decimal(18,6)"),
        ("ratio", "0.5 0.3333333333333333", "float"),
        ("cost_center", "10 20", "int"),
        ("start_date", "20260131 20260201", "date"),
        ("order_id", "20260131 20260201", "int"),
        ("arrival_time", "08:00:00 25:10:00", "string"),
        ("at", "2026-01-01T00:00:00Z 2026-02-01T00:00:00Z", "timestamptz"),
        ("at", "2026-01-01T00:00:00.1234567Z 2026-02-01T00:00:00Z", {"type": "timestamptz", "truncate": True}),
        ("zone", "NULL a NULL", {"type": "string", "nulls": ["NULL"]}),
        ("country", "NA DE NA", "string"),
    ],
)
def test_types(site, header, values, expected):
    rows = "".join(f"{n},{value}\n" for n, value in enumerate(values.split()))
    draft = Drafted(site, {"a.csv": f"id,{header}\n{rows}"})
    assert (draft.columns[header], draft.outcome) == (expected, (len(values.split()), 0, 0))


def test_numbers_that_may_be_times_get_a_suggestion(site):
    draft = Drafted(site, {"a.csv": "id,seen\n1,1767225600000\n2,1767225601000\n"})
    assert draft.columns["seen"] == "int" and 'formats = ["epoch_ms"]' in draft.doubts


def test_daily_reports_with_changing_headers_and_times(site):
    files = {
        "01-23-2020.csv": "Land,Last Update,Latitude\nA,1/23/20 17:00,1.5\n",
        "02-01-2020.csv": "Land,Last Update,Latitude\nA,2/1/2020 9:00,1.5\n",
        "03-22-2020.csv": "Code,Land,Last_Update,Lat\n7,A,2020-03-22T10:00:00,1.25\n",
        "README.md": "# Reports\n",
    }
    draft = Drafted(site, files)
    assert (draft.feed["source"], draft.feed["received_at"]) == ("in/**/*.csv", "%m-%d-%Y")
    assert draft.columns["latitude"]["aliases"] == ["Lat"] and "optional: Some files lack" in draft.doubts
    site.run()
    assert (datetime(2020, 2, 1, 9),) in site.rows("select last_update from f_versions")


def test_days_in_a_row_settle_the_order_in_names():
    assert time_pattern([f"03-0{day}-2020.csv" for day in range(1, 5)]) == "%m-%d-%Y"
    assert time_pattern([f"0{day}-03-2020.csv" for day in range(1, 5)]) == "%d-%m-%Y"


def test_each_table_of_an_archive_gets_a_feed(site):
    archive = zipped(
        stops="stop_id,name\n01,A\n02,B\n",
        trips_1="trip,day\na,20260131\n",
        trips_2="trip,day\nb,20260201\n",
        fares="fare\n",
    )
    draft = Drafted(site, {"a.zip": archive})
    assert {name: feed["read"] for name, feed in draft.feeds.items()} == {
        "f_stops": {"member": "stops.txt"},
        "f_trips": {"member": "trips_*.txt"},
    }
    assert draft.outcome == (4, 0, 0) and 'no feed for the member "fares.txt"' in draft.doubts


def test_parts_of_one_table_are_one_feed(site):
    draft = Drafted(site, {"a.zip": zipped(north=sales(), south=sales(11))})
    assert (draft.result["feeds"], draft.read, draft.outcome) == (["f"], {"decimal": "."}, (20, 0, 0))


def test_trailer_becomes_control_and_catches_the_cut_file(site):
    files = {
        f"{n}.csv": sales(1, n) + f"TRL,{n},{Decimal(n * (n + 1)) / 2 + Decimal('0.25') * n}\n" for n in (8, 9, 12)
    }
    draft = Drafted(site, files | {"cut.csv": sales(1, 5)})
    assert set(draft.feed["control"]) == {"rows", "sums"} and list(draft.feed["control"]["sums"]) == ["amount"]
    assert (draft.columns["id"], draft.outcome) == ("int", (29, 0, 1)) and "cut.csv" in draft.doubts


@pytest.mark.parametrize(
    "text",
    [
        sales() + "Total_Rows,10\nTotal_Amount,57.50\n",
        sales() + "Total,,57.50\n",
        sales() + "Checked by Ann\n",
        sales().replace("\n6,", "\nSubtotal,16.25\n6,"),
        sales().replace("\n6,", "\nSubtotal,,16.25\n6,"),
    ],
)
def test_totals_are_neither_padded_nor_text(site, text):
    draft = Drafted(site, {"a.csv": text})
    assert (draft.columns["id"], draft.outcome) == ("int", (10, 0, 0)) and "short_rows" not in draft.read


def test_trailer_with_a_record_type_is_left_out(site):
    draft = Drafted(site, {"a.csv": "type,id,amount\nD,1,1.50\nD,2,2.25\nD,7,2.25\nT,3,6.00\n"})
    assert draft.outcome == (3, 0, 0) and set(draft.feed["control"]) == {"rows", "sums"}


def test_suppliers_get_what_is_given_and_their_own_control(site):
    files = {"acme/a.csv": sales() + "TRL,10\n", "bolt/a.csv": sales().replace(",5,", ",?,")}
    draft = Drafted(site, files, nulls="?")
    assert (draft.read, draft.outcome) == ({"nulls": ["?"]}, (20, 0, 0))
    assert "rows" in draft.feed["suppliers"]["acme"]["control"] and "control" not in draft.feed["suppliers"]["bolt"]


def test_records_that_look_like_totals_stay(site):
    assert Drafted(site, {"a.csv": "name,land,sales\nShell,NL,5.00\nTotal,FR,7.00\nTotal Wine,,\n"}).outcome == (
        3,
        0,
        0,
    )


def test_resends_get_a_revision(site):
    draft = Drafted(site, {"s_202601.csv": sales(), "s_202601_v2.csv": sales(2), "s_202602.csv": sales(20)})
    assert (draft.feed["revision"], draft.feed["mode"]) == ("_v([0-9]+)", "upsert")


def test_a_list_of_open_cases_is_a_snapshot(site):
    lists = [[1, 2, 3, 4, 5], [1, 6, 7], [1, 7, 8, 9, 10, 11], [12, 13], [13, 14, 15, 16]]
    files = {f"2026010{day}.csv": "id,v\n" + "".join(f"{n},x\n" for n in ids) for day, ids in enumerate(lists, 1)}
    assert Drafted(site, files).feed["mode"] == "snapshot"


def test_a_key_may_have_a_part_that_is_sometimes_blank(site):
    draft = Drafted(site, {"a.csv": "land,state,n\nUS,Ohio,1\nUS,Utah,1\nFR,,1\nDE,,1\n"})
    assert draft.feed["key"] == ["land", "state"] and draft.columns["state"]["nullable"] and draft.outcome == (4, 0, 0)


@pytest.mark.parametrize(
    "content",
    [
        "# From till 2, High Road\nsku,qty\nA,10\nB,20\nC,35\n",
        "HDR,SALES,20260105\nsku,qty,shop\nA,10,x\nB,20,y\nC,35,z\n",
        'sku,day,qty\nThe SKU,The day,How many?\n"{""Id"":1}","{""Id"":2}","{""Id"":3}"\n'
        + "A,2026-01-05,10\nB,2026-01-06,20\nC,2026-01-07,35\n",
        workbook(
            Index=[["Sheet", "Title", "Notes"], ["T1", "Stock", "New"]],
            T1=[["sku", "qty"], ["A", 10], ["B", 20], ["C", 35]],
        ),
        workbook(**{name: [["sku", "qty"], ["A", 10], ["B", 20], ["C", 35]] for name in ("Export", "Copy")}),
    ],
    ids=["comment", "control line", "three headers", "index sheet", "copied sheet"],
)
def test_only_the_table_is_drafted(site, content):
    draft = Drafted(site, {"a": content})
    assert (draft.columns["sku"], draft.columns["qty"], draft.outcome) == ("string", "int", (3, 0, 0))


def test_what_was_left_out_is_written_down(site):
    draft = Drafted(site, {"a.csv": sales() + "Razem,,57.50\n"})
    site.put("b.csv", sales(20, 1) + "Razem,,20.25\n")
    assert "Razem" in draft.read["footer"] and site.run() and site.rows("select count(*) from f") == [(11,)]


def test_letters_that_are_not_western_wait_for_their_encoding(site):
    with pytest.raises(DataError, match="--read encoding="):
        Drafted(site, {"a.csv": "id,v\n1,Michał Wąsik\n".encode("cp1250")})


def test_init_fails_if_most_files_do(site):
    for name, date in (("a", "13/01/2026"), ("b", "01/13/2026"), ("c", "01/14/2026"), ("d", "02/01/2026")):
        site.put(f"{name}.csv", f"id,day\n1,{date}\n" + "2,02/01/2026\n2,02/01/2026,x,y\n" * (name != "a"))
    assert "Most files fail" in site.call("init", "in", "--feed", "f", code=1)[1]


@pytest.mark.parametrize(
    ("content", "given", "read", "rows"),
    [
        ('id,v\n1,"a \\"big\\", box"\n2,"b"\n', {}, None, 2),
        ("id~|v~|n\n1~|a~|2\n2~|b~|3\n", {}, None, 2),
        ("1,a,2.50\n2,b,3.50\n", {}, {"header": False, "decimal": "."}, 2),
        ("A;1,50\nB;2,50\n", {}, {"header": False, "delimiter": ";", "decimal": ","}, 2),
        ("id,v\n1,Café\n".encode("cp1252"), {}, {"encoding": ["utf-8", "cp1252"]}, 1),
        ("id v\n1 a\n2 b\n", {"delimiter": " "}, {"delimiter": " "}, 2),
        ("id v   \n1  a   \n2  b   \n", {"widths": [3, 4]}, {"widths": [3, 4]}, 2),
        ('{"a": 1, "b": 2, "c": 3, "rows": [{"id": 1}, {"id": 2}]}', {}, {"records": "rows"}, 2),
        ('{"x": [{"id": 1}], "y": [{"id": 1}, {"id": 2}]}', {"records": "y"}, {"records": "y"}, 2),
        ('{"o": [{"id": 1, "l": [{"n": 1}, {"n": 2}]}]}', {"records": "o.l"}, {"records": "o.l"}, 2),
        ("<r><o id='1'><v>a</v></o><o id='2'><v>b</v></o></r>", {}, None, 2),
        (workbook(A=[["id", "v"], [1, "a"]], B=[["id", "v"], [2, "b"]]), {}, {"sheet": "*"}, 2),
        (workbook(A=[["x", "y", "z"], [1, 2, 3]], B=[["id"], [2], [3]]), {"sheet": "B"}, {"sheet": "B"}, 2),
    ],
    ids=[
        "escape",
        "two",
        "header",
        "commas",
        "cp1252",
        "space",
        "widths",
        "document",
        "records",
        "nested",
        "xml",
        "sheets",
        "sheet",
    ],
)
def test_read_settings_are_found_or_given(site, content, given, read, rows):
    draft = Drafted(site, {"a": content}, **given)
    assert draft.outcome == (rows, 0, 0) and read in (None, draft.read)


def test_message_says_how_to_give_a_setting(site):
    with pytest.raises(DataError, match="--read records="):
        Drafted(site, {"a.json": '{"x": [{"id": 1}], "y": [{"id": 2}]}'})
    out, _ = site.call("init", "in", "--feed", "f", "--read", "records=y", "--json")
    assert json.loads(out)["rows_loaded"] == 1


def test_option_values_are_toml_or_bare():
    options = ["delimiter=\\t", "header=false", 'nulls=["a"]', "member=2026", "footer=[0-9]", "quote="]
    assert list(from_options(options).values()) == ["\t", False, ["a"], "2026", "[0-9]", ""]
    assert from_options(["widths=3,4"]) == {"widths": [3, 4]}
    with pytest.raises(UsageError, match="fixed-width"):
        from_options(["widths=3,4", "delimiter=;"])


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("delimeter=;", 'Did you mean "delimiter"'),
        ("sheet", "NAME=VALUE"),
        ("quote=ab", "one ASCII character"),
        ("footer=(", "not a regular expression"),
        ("nulls=[a]", "not a TOML list"),
        ("records=\udcff", "read.records cannot be"),
    ],
)
def test_wrong_options_are_refused(option, message):
    with pytest.raises(UsageError, match=message):
        from_options([option])


@pytest.mark.parametrize(
    "content",
    [
        '<r><o id="1"><l s="a" p="1.50"/><l s="b" p="2.50"/></o></r>',
        '{"o": {"id": 1, "l": [{"s": "a", "p": 1.50}, {"s": "b", "p": 2.50}]}}',
    ],
)
def test_fields_of_the_parents_are_drafted(site, content):
    draft = Drafted(site, {"a.dat": content})
    assert (draft.read["records"], set(draft.columns), draft.outcome) == ("o.l", {"o_id", "s", "p"}, (2, 0, 0))


def test_fields_of_the_document_are_named(site):
    draft = Drafted(site, {"a.xml": '<r day="2026-01-05"><l s="a" p="1.50"/><l s="b" p="2.50"/></r>'})
    assert set(draft.columns) == {"s", "p"} and "outside the records" in draft.doubts
