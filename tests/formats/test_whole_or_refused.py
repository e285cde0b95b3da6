"""Any table of valid records, with any names and in any layout, comes back whole or is refused. A seed replays one."""

import csv
import html
import io
import json
import random
from datetime import date
from decimal import Decimal

import pytest
from support.reading import convert, workbook_of

MONEY = "decimal(12,2)"
PLAIN = ["Shell", "Acme Holdings Ltd.", "x", "O'Neil", "Łódź", "합판", 'Pipe 3"', "Smith, Ann", "4 row planter", "T-4"]
TEMPTING = [
    "Total",
    "Total Wine",
    "T",
    "Sum",
    "END",
    "Notes",
    "Count",
    "FOOTER",
    "TRAILER-02",
    "Razem",
    "2 rows",
    "All",
]


def table(draw, names):
    makers = {
        "string": lambda: draw.choice(names),
        "int": lambda: draw.randint(0, draw.choice([3, 20, 5000])),
        MONEY: lambda: Decimal(draw.randint(-500, 9000)).scaleb(-2),
        "date": lambda: date(2026, 1, draw.randint(1, 28)),
    }
    kinds = [draw.choice(["string", "string", "int", "date"]), *draw.choices(list(makers), k=draw.randint(1, 4))]
    sparse = draw.choice([0, 0.05, 0.4])
    records = [
        tuple(None if place and draw.random() < sparse else makers[kind]() for place, kind in enumerate(kinds))
        for _ in range(draw.choice([1, 2, 3, 4, 6, 12, 40]))
    ]
    return {f"c{place}": kind for place, kind in enumerate(kinds)}, records


def delimited(rows, delimiter=",", **options):
    csv.writer(text := io.StringIO(), delimiter=delimiter, **options).writerows(rows)
    return text.getvalue()


def page(rows):
    cells = ("".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in rows)
    return "<html><table>" + "".join(f"<tr>{row}</tr>\n" for row in cells) + "</table></html>"


LAYOUTS = {
    "commas": delimited,
    "semicolons": lambda rows: delimited(rows, ";", quoting=csv.QUOTE_ALL),
    "utf-16": lambda rows: delimited(rows, "\t").encode("utf-16"),
    "a title": lambda rows: "Monthly report\r\n\r\n" + delimited([[name.upper() for name in rows[0]], *rows[1:]], "|"),
    "blank rows": lambda rows: delimited(rows, lineterminator="\n\n"),
    "workbook": lambda rows: workbook_of(delimited(rows)),
    "page": page,
    "json": lambda rows: json.dumps([dict(zip(rows[0], row, strict=True)) for row in rows[1:]]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("names", "most_refused"), [(PLAIN, 1), (PLAIN + TEMPTING, 12)], ids=["plain", "tempting"])
@pytest.mark.slow
def test_records_come_back_whole_or_not_at_all(layout, names, most_refused):
    refused = []
    for seed in range(40 if layout == "workbook" else 100):
        columns, records = table(random.Random(f"{layout} {seed}"), names)
        texts = [["" if value is None else str(value) for value in record] for record in records]
        result = convert(LAYOUTS[layout]([list(columns), *texts]), columns)
        if result.error:
            assert result.refusal["code"] == "doubtful_line", (seed, result.error)
            refused.append(result.error)
        else:
            assert result.values == records, seed
    assert len(refused) <= most_refused, refused
