"""A value converts exactly, or its row is rejected."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from support.reading import convert, error, rows

from appendload.formats import limits
from appendload.load.values.column import ColumnReader

MONEY = "decimal(12,2)"


def table(kind, *cells):
    return "id\tv\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells)), {"id": "int", "v": kind}


def values(kind, *cells, **settings):
    return [value for _, value in rows(*table(kind, *cells), **settings)]


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        *((MONEY, text, Decimal("1234.5")) for text in ("1,234.50", "1.234,50", "1\u202f234,5", "$1'234.50")),
        (MONEY, "(1.50)", Decimal("-1.5")),
        (MONEY, ".59", Decimal("0.59")),
        (MONEY, "-2,5 €", Decimal("-2.5")),
        ("int", "12.0", 12),
        ("int", "1,234,567", 1234567),
        ("int", "9223372036854775807", 2**63 - 1),
        ("int", "N/A", None),
        ("float", "1e-3", 0.001),
        ("bool", "Yes", True),
        ("bool", "0", False),
        ("string", "007", "007"),
        ("string", "NA", "NA"),
        *(("date", text, date(2026, 1, 31)) for text in ("31 Jan 2026", "January 31, 2026", "1/31/2026", "20260131")),
        ("date", "2026-01-31 00:00:00", date(2026, 1, 31)),
        ({"type": "date", "formats": ["%d/%m/%y"]}, "05/01/24", date(2024, 1, 5)),
        ("timestamp", "31.01.2026 1:05:00.25 PM", datetime(2026, 1, 31, 13, 5, 0, 250000)),
        ("timestamptz", "2026-01-31T06:00:00+02:00", datetime(2026, 1, 31, 4, tzinfo=UTC)),
    ],
)
def test_usual_spelling_converts(kind, text, value):
    assert values(kind, text) == [value]


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        *(("int", text) for text in ("1.5", "0x10", "0xFFFFFFFF", "9223372036854775808", "1.23457E+11", "1_000")),
        *((MONEY, text) for text in ("1.0051", "1" + "0" * 38, str(2**128 + 1), "12,34,5", "5%")),
        *(("float", text) for text in ("inf", "1e999", "9007199254740993")),
        *(("date", text) for text in ("epoch", "2026-02-31", "31/02/2026", "05/01/24", "2026-01-31 10:00", "45000")),
        ({"type": "date", "formats": ["%d/%m/%Y"]}, "05/01/24"),
        ("timestamp", "2026-01-31T06:00:00+02:00"),
        ("timestamp", "2026-01-31 06:00:00.1234567"),
        ("timestamptz", "2026-03-29 02:30:00"),
        ("timestamptz", "2026-10-25 02:30:00"),
        ("bool", "2"),
    ],
)
def test_value_that_would_change_is_rejected_alone(kind, text):
    result = convert(*table(kind, "", text, ""), max_bad_rows=1, timezone="Europe/Berlin")
    assert (result.values, [line for line, _ in result.reasons]) == ([(0, None), (2, None)], [3])


def test_time_without_an_offset_follows_daylight_saving():
    found = values("timestamptz", "2026-01-01 12:00", "2026-07-01 12:00", timezone="Europe/Berlin")
    assert [moment.hour for moment in found] == [11, 10]


def test_order_of_day_and_month_is_settled_by_the_column_or_the_setting():
    assert values("date", "03/04/2026", "13/04/2026")[0] == date(2026, 4, 3)
    assert values("date", "03/04/2026", "04/13/2026")[0] == date(2026, 3, 4)
    assert values("date", "03/04/2026", read={"date_order": "dmy"}) == [date(2026, 4, 3)]
    assert "date_order" in error(*table("date", "03/04/2026"))
    assert "two ways" in error(*table("date", "13/04/2026", "04/13/2026"))


def test_separator_is_settled_by_the_column_or_the_setting():
    assert values("float", "1,500", "2,25") == [1.5, 2.25]
    assert values("float", "1,500", "2.25") == [1500, 2.25]
    assert values("int", "1.500", read={"decimal": ","}) == [1500]
    assert "read.decimal" in error(*table("float", "1,500"))
    assert "read.decimal" in error(*table("int", "1.000"))


def test_value_in_a_later_block_settles_an_earlier_one(monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 1000)
    assert values("float", *["1.500"] * 10_000, "2,25")[0] == 1500


def test_clean_file_stays_on_the_vectorised_path(monkeypatch):
    monkeypatch.delattr(ColumnReader, "_one_by_one")
    monkeypatch.delattr("appendload.formats.rows.grid_rows.Grid.of")
    columns = {"a": "int", "b": MONEY, "c": "date", "d": "bool", "e": "timestamp", "f": "string"}
    assert len(rows("a,b,c,d,e,f\n" + '1,2.50,2026-01-01,true,2026-01-01 10:00:00,"x, y"\n' * 50, columns)) == 50
