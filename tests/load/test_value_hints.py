"""Values that other columns explain, and values that get advice."""

import re
from decimal import Decimal

import pytest
from support.reading import convert, error, rows

from appendload.formats import limits

MONEY = "decimal(12,2)"


def test_other_columns_settle_the_mark_of_an_int(monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 100)
    columns = {"n": "int", "a": MONEY, "b": MONEY}
    start = "n\ta\tb\n25,881\t1\t1\n" + "1\t1\t1\n" * 100
    assert rows(start + "1\t2.50\t1\n", columns)[0][0] == 25881
    assert rows(start.replace(",", ".") + "1\t2,50\t1\n", columns)[0][0] == 25881
    assert "read.decimal" in error(start, columns)
    assert "read.decimal" in error(start + "1\t2.50\t2,50\n", columns)


def test_the_expr_that_is_offered_for_dr_and_cr_works():
    content = 'id,amount\n1,2.50 DR\n2,"1,200.00CR"\n3,Dr 4.00\n4,5.00\n'
    expr = re.search('expr = "(.*?)"', error(content, {"id": "int", "amount": MONEY}))[1]
    columns = {"written": {"type": "string", "aliases": ["amount"]}, "amount": {"type": MONEY, "expr": expr}}
    assert [row[1] for row in rows(content, columns)] == [Decimal("-2.5"), 1200, -4, 5]


@pytest.mark.parametrize(
    ("word", "count", "settings", "warnings"),
    [
        ("NULL", 30, {}, 1),
        ("\\N", 30, {}, 1),
        ("N/A", 30, {}, 1),
        ("NULL", 2, {}, 0),
        ("NA", 30, {}, 0),
        ("NULL", 30, {"nulls": ["NULL"]}, 0),
        ("N/A", 30, {"isin": ["N/A", "a"]}, 0),
    ],
)
def test_common_word_for_null_gets_one_warning(word, count, settings, warnings, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 100)
    content = "id,v\n" + f"1,{word}\n" * count + "2,a\n" * 100
    result = convert(content, {"id": "int", "v": {"type": "string", **settings}})
    assert ["nulls = " in warning for warning in result.notes.warnings] == [True] * warnings
    assert result.values[0][1] == (None if "nulls" in settings else word)
