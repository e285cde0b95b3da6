"""Workbooks with several sheets, escapes, or strict namespaces."""

import io
import zipfile
from datetime import date, datetime

import openpyxl
import pytest
from support.reading import convert, error, rows

from appendload.config import Reading
from appendload.formats.workbook.excel import excel_headers

FIRST = [["id", "v"], [1, "a"], [2, "b"]]
ALL = {"read": {"sheet": "*"}}
MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"


def workbook(hidden=(), iso_dates=False, **sheets):
    book, out = openpyxl.Workbook(iso_dates=iso_dates), io.BytesIO()
    book.remove(book.active)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in cells:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def rewritten(content, changes, **more_parts):
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(out, "w") as new:
        for name, text in ({name: old.read(name).decode() for name in old.namelist()} | more_parts).items():
            for before, after in changes.items():
                text = text.replace(before, after)
            new.writestr(name, text)
    return out.getvalue()


@pytest.mark.parametrize(
    ("stored", "meant"),
    [
        ("a_x000D_\nb", "a\r\nb"),
        ("a_x005F_x000D_b", "a_x000D_b"),
        ("ax005F_b_x12_", "ax005F_b_x12_"),
        ("_xD83D__xde00_", "😀"),
        ("_xD83D_", "_xD83D_"),
        ("_x0000_", None),
    ],
)
def test_escapes_in_inline_and_shared_strings(stored, meant):
    sheet = (
        f'<worksheet xmlns="{MAIN}"><sheetData>'
        '<row><c t="inlineStr"><is><t>_x0069_d</t></is></c><c t="s"><v>0</v></c></row>'
        f'<row><c><v>1</v></c><c t="inlineStr"><is><t>{stored}</t></is></c></row>'
        '<row><c><v>2</v></c><c t="s"><v>1</v></c></row></sheetData></worksheet>'
    )
    strings = f'<sst xmlns="{MAIN}"><si><t>v_x000D_</t></si><si><t>{stored}</t></si></sst>'
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    listed = {"</Types>": f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'}
    parts = {"xl/worksheets/sheet1.xml": sheet, "xl/sharedStrings.xml": strings}
    assert rows(rewritten(workbook(S=FIRST), listed, **parts)) == [(1, meant), (2, meant)]


def test_strict_ooxml():
    cells = [(number, datetime(2026, 1, 2)) for number in range(2000)]
    changes = {
        MAIN: "http://purl.oclc.org/ooxml/spreadsheetml/main",
        "schemas.openxmlformats.org/officeDocument/2006/": "purl.oclc.org/ooxml/officeDocument/",
        "<workbook ": '<workbook conformance="strict" ',
        "2026-01-02T00:00:00": "2026-01-01T23:59:59.99999999999680",
    }
    content = rewritten(workbook(iso_dates=True, S=[["id", "v"], *cells]), changes)
    assert rows(content, {"id": "int", "v": "timestamp"}) == cells


@pytest.mark.parametrize("more", [[[3, "c"]], [[], ["continued"], ["3", "v"], [4, None]]])
def test_table_that_goes_on_is_never_cut_short_in_silence(more):
    content = workbook(One=FIRST, Empty=[], Two=more)
    assert all(word in error(content) for word in ("Two", "read.sheet"))
    assert (3, more[-1][1] or "v") in rows(content, max_bad_rows=1, **ALL)
    result = convert(content, read={"sheet": "One"})
    assert (len(result.values), "Two" in result.notes.warnings[0]) == (2, True)


@pytest.mark.parametrize("more", [[[3], [4]], [[3, "c", "remark"]], [[None, None, 3, "c"]]])
def test_table_that_goes_on_in_another_shape_fails(more):
    assert "read.sheet" in error(workbook(One=FIRST, Two=more))


def test_records_above_a_repeated_header_are_read():
    assert len(rows(workbook(One=FIRST, Two=[[3, "c"], ["id", "v"], [4, "d"]]), **ALL)) == 4


def test_table_of_text_that_goes_on():
    columns = {"code": "string", "name": "string"}
    first = [["code", "name"], ["A1", "Rope"]]
    assert "read.sheet" in error(workbook(One=first, Two=[["B", "Glue"], ["C3", "Tape"]]), columns)
    assert rows(workbook(One=first, Regions=[["region", "head"], ["North", "Ann"]]), columns) == [("A1", "Rope")]


def test_sheets_that_are_not_read_are_named():
    others = {"Old": FIRST, "Lookup": [["code", "label"], [1, "x"]], "Remarks": [["Provisional"]], "Empty": []}
    content = workbook(hidden=["Old"], Cover=[["Sales"]], Data=FIRST, **others)
    [warning] = convert(content).notes.warnings
    assert all(name in warning for name in ("Cover", "Old", "Lookup", "Remarks")) and "Empty" not in warning
    assert convert(content, read={"sheet": "Data"}).notes.warnings == []


def test_glob_reads_each_sheet_by_its_own_header():
    content = workbook(Jan=FIRST, Gap=[], Feb=[["Title"], ["v", "id"], ["c", 3]], Feb2=[["d", 4]], Notes=[["Hello"]])
    result = convert(content, {"id": "int", "v": "string", "tab": {"type": "string", "expr": "_sheet"}}, **ALL)
    assert result.values == [(1, "a", "Jan"), (2, "b", "Jan"), (3, "c", "Feb"), (4, "d", "Feb2")]
    assert ["Notes" in warning for warning in result.notes.warnings] == [True]
    assert rows(content, read={"sheet": "Feb*"}) == [(3, "c"), (4, "d")]
    assert "no sheet" in error(content, read={"sheet": "Mar*"})


def test_faults_name_their_sheet():
    assert 'in sheet "Feb"' in error(workbook(Jan=FIRST, Feb=[["id", "v"], ["x", "c"]]), **ALL)
    assert 'in sheet "Feb", it lacks the column v' in error(workbook(Jan=FIRST, Feb=[["id", "w"], [3, "c"]]), **ALL)
    assert "Feb" in error(workbook(Jan=FIRST, Feb=[["no", "w"], [3, "c"]]), **ALL)
    result = convert(workbook(Jan=FIRST, Feb=[[3, "c"], ["x", "d"]]), max_bad_rows=1, **ALL)
    assert result.reasons == [(2, 'is not an int (in sheet "Feb")')]


@pytest.mark.parametrize(
    ("above", "header", "below"),
    [
        ([], [None, "name", "score"], [[0, "a", 1.5], [1, "b", 2.5]]),
        ([], [None, "name"], [[0, "a"], [1, "b"]]),
        ([], ["code", None, "city"], [["a", "b", "c"], ["d", "e", "f"]]),
        ([], ["code", "name"], [["a", "b"], ["c", "d"], [], ["e", "f"], ["g", "h"], ["i", 5], ["j", 6]]),
        ([], ["region", 2025, 2026], [["North", 1, 2], ["South", 3, 4]]),
        ([], ["day", "mass"], [["(date)", "(kg)"], [date(2026, 1, 5), 2]]),
        ([], ["id", "a", "b", "c", "d"], [[1, "x"], [2, "y"], [3, "z"], [4, "x"]]),
        ([["Account:", 12345]], ["Date", "Amount"], [[date(2026, 1, 5), 1.5], [date(2026, 1, 6), 2]]),
        ([["Account", 12345]], ["Date", "Amount"], [[date(2026, 1, 5), 1.5], [date(2026, 1, 6), 2]]),
        ([["Report", "Sales"], ["From", date(2026, 1, 1)], []], ["Date", "Amount"], [[date(2026, 1, 5), 1.5]] * 3),
        ([["Sales"], ["Account", 1], []], [None, "a", "b", "c"], [[1, "x", 2, 3]]),
    ],
)
def test_header_is_guessed(above, header, below, tmp_path):
    (path := tmp_path / "a").write_bytes(workbook(S=[*above, header, *below]))
    assert excel_headers(path, "xlsx", Reading()) == [str(cell or "") for cell in header]


def test_guess_keeps_to_the_sheet_that_is_set(tmp_path):
    (path := tmp_path / "a").write_bytes(workbook(Wide=[["a", "b", "c"], [1, 2, 3]], Data=FIRST))
    assert excel_headers(path, "xlsx", Reading(sheet="Data")) == ["id", "v"]


def test_total_of_several_sheets_does_not_load_as_a_record():
    columns = {"name": "string", "qty": "int", "amount": "decimal(9,2)"}
    first, more = [list(columns), ["Acme", 3, 10.5], ["Bolt", 4, 20.25]], [["Eon", 5, 1.5], ["Fab", 2, 1.5]]
    content = workbook(One=first, Two=[*more, ["Total", 14, 33.75]])
    assert "may be a total" in error(content, columns, **ALL)
    assert "may be a total of the sheets" in error(workbook(One=first, Two=[more[0], ["X", 12, 32.25]]), columns, **ALL)
    assert len(rows(content, columns, read={"sheet": "*", "skip": "(^|,)Total(,|$)"})) == 4
    assert len(rows(content, columns, read={"sheet": "*", "footer": ""})) == 5
    for record in (["Total", 4, 1.25], ["Gil", 14, 2.5]):
        assert len(rows(workbook(One=first, Two=[*more, record]), columns, **ALL)) == 5


def test_a_merged_cell_gives_its_value_to_each_row_that_has_another():
    book = openpyxl.Workbook()
    for row in (["v", "id"], ["North", 1], [None, 2], ["South", 3], [], ["West", 4]):
        book.active.append(row)
    for cells in ("A2:A3", "A4:A5", "B4:B5"):
        book.active.merge_cells(cells)
    book.save(out := io.BytesIO())
    assert rows(out.getvalue()) == [(1, "North"), (2, "North"), (3, "South"), (4, "West")]


def test_a_sheet_with_some_of_the_columns_waits_for_a_setting():
    content = workbook(North=FIRST, South=[["id", "title"], [3, "c"]])
    assert "may have more of the table" in error(content)
    assert len(rows(content, read={"sheet": "North"})) == 2
