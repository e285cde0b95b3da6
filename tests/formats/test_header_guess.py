"""With no columns declared, the header is told from a preamble and from the data."""

import pytest

from appendload.config import Reading
from appendload.formats.text.guess_header import guess_header

DAYS = "2026-01-05,1.50\n2026-01-06,2.50\n2026-01-07,3.25\n"
GUESSES = {
    "blank first cell": (",name,score\n0,Alpha,1.5\n1,Beta,2.5\n", ["", "name", "score"]),
    "blank cell over text": ("code,,town\nA,x,Leeds\nB,y,York\n", ["code", "", "town"]),
    "blank first of two": (",name\n0,Alpha\n1,Beta\n", ["", "name"]),
    "blank last cell": ("id,name,\n0,Alpha,x\n1,Beta,y\n", ["id", "name", ""]),
    "label and number": ("Owner:,987\nDate,Amount\n" + DAYS, ["Date", "Amount"]),
    "label and word": ("Owner:,Ann\nDate,Amount\n" + DAYS, ["Date", "Amount"]),
    "labels without colons": ("Owner,987\nYear,2026\nBranch,12\nSort,4\nDate,Amount\n" + DAYS, ["Date", "Amount"]),
    "preamble set apart": ("Owner,Ann\n\nDate,Amount\n" + DAYS, ["Date", "Amount"]),
    "preamble over text": ("Owner,987\nname,town\nAnn,Leeds\nBo,York\n", ["name", "town"]),
    "long preamble": ("A:,1\nB:,2\nC:,3\nD:,4\nid,v,w,x\n1,a,b,c\n", ["id", "v", "w", "x"]),
    "title": ("Report\n\nname,town\nAnn,Leeds\n", ["name", "town"]),
    "padded title": ("Report,\nname,town\nAnn,Leeds\nBo,York\n", ["name", "town"]),
    "padded title over numbers": ("Report,,\nid,v,w\n1,a,b\n2,c,d\n", ["id", "v", "w"]),
    "units under it": ("Date,Heat\nday,degC\n" + DAYS, ["Date", "Heat"]),
    "years": ("land,2020,2021\nUK,1,unknown\nFR,2,3\nDE,4,5\n", ["land", "2020", "2021"]),
    "totals": ("a\tb\tc\td\n1\tx\t2\t3\nTotal_Rows\t2\nTotal_Sum\t3\nTotal_Units\t3\n", ["a", "b", "c", "d"]),
    "header alone": ("id,v\n", ["id", "v"]),
    "one column": ("Full Name\nAnn Lee\nBo Day\n", ["Full Name"]),
    "one column of times": ("Start Time\n2026-01-05 10:00\n2026-01-06 11:00\n", ["Start Time"]),
    "sep line": ("sep=;\na,b;c\n1,2;3\n", ["a,b", "c"]),
    "two characters": ("id~|v~|w\n1~|a~|b\n", ["id", "v", "w"]),
    "three characters": ("id|~|v\n1|~|a\n", ["id", "v"]),
    "colons": ("id::v\n1::a\n2::b\n", ["id", "v"]),
    "bars": ("id||v\n1||a|b\n2||c\n", ["id", "v"]),
    "tilde": ("id~v\n1~a\n", ["id", "v"]),
    "apostrophes": ("'id','v, w'\n1,'a'\n2,'b'\n", ["id", "v, w"]),
    "formulas": ('="id",="zip"\n1,="02134"\n', ["id", "zip"]),
    "spaces": ('id v\n1 "a b"\n2 c\n', ["id", "v"]),
    "aligned": ("id   v\n1    a\n200  b\n", ["id", "v"]),
}


def guess(text, **read):
    return [cell.strip() for cell in guess_header(text.splitlines(keepends=True), Reading(**read))]


@pytest.mark.parametrize("kind", GUESSES)
def test_header_is_found(kind):
    text, header = GUESSES[kind]
    assert guess(text) == header


def test_read_settings_are_honoured():
    assert guess("a,b!c\n1,2!3\n", delimiter="!") == ["a,b", "c"]
    assert guess("idname\n01Ann \n", widths=[2, 4]) == ["id", "name"]
    assert guess("a\\,b,c\n1,2\n", escape="\\") == ["a,b", "c"]
    assert guess("#x,y\na,b\nc,d\n", skip="^#") == ["a", "b"]
    assert guess("a,b\nc,d\nEND\nx;y;z\n1;2;3\n4;5;6\n", footer="^END") == ["a", "b"]
    assert guess("1,a\n2,b\n", header=False) == ["column_1", "column_2"]
