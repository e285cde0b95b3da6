"""`read.skip` leaves lines out, and `control` checks a file against its trailer."""

import io
import zipfile

import pytest
from support.reading import convert, error, rows, workbook_of

from appendload.config import Contract
from appendload.formats import limits

AMOUNTS = {"id": "int", "amount": "decimal(12,2)"}
CONTROL = {"rows": "^TRL[,;]([0-9]+)", "sums": {"amount": "^TRL[,;][0-9]+[,;](.+)"}}
TWO = "id,amount\n1,1.50\n2,2.00\n"


def test_skip_leaves_out_lines_and_keeps_line_numbers():
    text = 'id,v\n# a,"stray quote\n1,"a\n# kept"\n# b,"two\nlines"\n2,b\n# end'
    result = convert(text, read={"skip": "^#"})
    assert (result.values, result.lines) == ([(1, "a\n# kept"), (2, "b")], [3, 7])
    assert result.notes.detected["left_out"] == {"skipped": [2, 5, 8]} and "3 lines" in result.notes.warnings[0]


def test_skip_works_across_blocks_and_in_workbooks(monkeypatch):
    assert rows(workbook_of("id,v\n1,a\npage,2\n2,b\n"), name="a.xlsx", read={"skip": "^page,"}) == [(1, "a"), (2, "b")]
    monkeypatch.setattr(limits, "BLOCK_BYTES", 1001)
    assert rows("id,v\r\n" + "1,a\r\n# a remark that is long\r\n" * 3000, read={"skip": "^#"}) == [(1, "a")] * 3000


@pytest.mark.parametrize("read", [{}, {"footer": "^TRL"}, {"footer": ""}])
@pytest.mark.parametrize("form", [str, workbook_of])
def test_trailer_proves_the_file(read, form):
    def result(trailer):
        return convert(form(TWO + trailer), AMOUNTS, control=CONTROL, read=read)

    whole = result("TRL,2,3.50\n")
    assert len(whole.values) == 2 and whole.notes.detected["control"] == {"rows": 2, "sum of amount": "3.50"}
    assert not whole.notes.warnings
    assert "no trailer" in result("").error
    assert "says 3 rows, but the file has 2" in result("TRL,3,3.50\n").error
    assert "3.51, but the rows add up to 3.50" in result("TRL,2,3.51\n").error
    assert "not a number" in result("TRL,2,lots\n").error


def test_rows_that_share_a_line_are_told_apart():
    table = [("id", "amount"), (1, "1.50"), ("page", 2), (2, "2.00"), ("TRL", 2)]
    page = "<html><table>" + "".join(f"<tr><td>{a}</td><td>{b}</td></tr>" for a, b in table) + "</table></html>"
    assert len(rows(page, AMOUNTS, "a.html", read={"skip": "^page"}, control={"rows": CONTROL["rows"]})) == 2


def test_trailer_of_fixed_width_text():
    settings = {"read": {"widths": [3, 6], "header": False}, "control": {"rows": "^T([0-9]+)$"}}
    assert len(rows("  1  1.50\n  2  2.00\nT0002\n", AMOUNTS, **settings)) == 2


def test_trailer_follows_the_decimal_mark_of_the_file():
    assert rows("id;amount\n1;1000,50\n2;233,50\nTRL;2;1.234;;\n", AMOUNTS, control=CONTROL)
    assert "adds up to 1.234" in error("id;amount\n1;1000.50\n2;233.50\nTRL;2;1.234\n", AMOUNTS, control=CONTROL)


def test_sums_are_exact():
    assert rows("id,amount\n1,0.1\n2,0.2\nTRL,2,0.3\n", {"id": "int", "amount": "float"}, control=CONTROL)
    big = f"id,amount\n1,{2**63 - 1}\n2,{2**63 - 1}\nTRL,2,"
    assert rows(f"{big}{2**64 - 2}", {"id": "int", "amount": "int"}, control=CONTROL)
    assert error(f"{big}{2**64 - 1}", {"id": "int", "amount": "int"}, control=CONTROL)
    assert rows("id,amount\nTRL,0,0.00\n", AMOUNTS, control=CONTROL) == []


def test_rejected_rows_count():
    assert len(rows(TWO + "x,1.00\nTRL,3,4.50\n", AMOUNTS, control=CONTROL, max_bad_rows=1)) == 2
    unreadable = convert(TWO + "3,x\nTRL,3,4.50\n", AMOUNTS, control=CONTROL, max_bad_rows=1)
    assert "only the count" in unreadable.notes.warnings[0]
    assert "cannot be read" in error(
        TWO + "3,x\nTRL,3,4.50\n", AMOUNTS, control={"sums": CONTROL["sums"]}, max_bad_rows=1
    )


def test_each_member_has_its_own_trailer():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("a.csv", TWO + "TRL,2,3.50\n")
        archive.writestr("b.csv", TWO)
    assert "member b.csv: it has no trailer" in error(out.getvalue(), AMOUNTS, "a.zip", control=CONTROL)


def test_count_may_be_above_the_header():
    assert len(rows("Count: 2\n" + TWO, AMOUNTS, control={"rows": "^Count: (.*)"})) == 2


def test_format_without_lines_fails():
    assert "has none" in error('{"id": 1, "amount": 2}\n', AMOUNTS, "a.jsonl", control=CONTROL)


@pytest.mark.parametrize(
    "control, message",
    [
        ({}, "rows, sums or both"),
        ({"rows": "^TRL"}, "exactly one group"),
        ({"sums": {"amont": "(.*)"}}, "Did you mean"),
        ({"sums": {"v": "(.*)"}}, "number columns"),
    ],
)
def test_control_is_validated(control, message):
    with pytest.raises(ValueError, match=message):
        Contract.model_validate({"columns": AMOUNTS | {"v": "string"}, "control": control})
