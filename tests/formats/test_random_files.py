"""Random tables in random dialects come back exactly, and damaged files load or fail cleanly."""

import csv
import io
import json
from datetime import date, timedelta
from decimal import Decimal
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st
from support.reading import convert, rows
from support.sample_files import COLUMNS, CSV, FILES

from appendload.formats import limits

TYPES = {"id": "int", "text": "string", "day": "date", "sum": "decimal(14,2)", "flag": "bool"}
DRAWS = st.randoms(use_true_random=True)


def random_table(draw):
    def text():
        return "a" + "".join(draw.choices(["é", "x", " ", ",", ";", "\t", '"', "\n", "\r\n", "|", "'"], k=4)) + "z"

    def maybe(value):
        return draw.choice([value] * 5 + [None])

    table = [(0, "a", date(2026, 1, 31), Decimal("1234.56"), True)]  # It settles the column's conventions.
    for number in range(1, draw.randint(1, 30)):
        when, amount = date(2026, 1, 1) + timedelta(draw.randrange(365)), Decimal(draw.randint(-(10**9), 10**9)) / 100
        table.append((number, maybe(text()), maybe(when), maybe(amount), maybe(draw.random() < 0.5)))
    draw.shuffle(table)
    return table


def random_spelling(draw):
    day = draw.choice(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y-%m-%d 00:00:00"])
    marks = draw.choice([("", "."), (",", "."), (".", ","), ("", ","), ("\u00a0", ","), ("'", ".")])
    words = draw.choice([("false", "true"), ("N", "Y"), ("0", "1")])

    def spelled(value):
        if isinstance(value, Decimal):
            return f"{value:,.2f}".translate(dict(zip(b",.", marks, strict=True)))
        return words[value] if isinstance(value, bool) else value.strftime(day) if isinstance(value, date) else value

    return spelled


@settings(max_examples=150)
@given(DRAWS)
def test_random_table_in_a_random_dialect_comes_back_exactly(draw):
    table, spelled, order = random_table(draw), random_spelling(draw), draw.sample(range(5), 5)
    header = [draw.choice([str.upper, str.title, str])(name) for name in TYPES]
    lines = [[row[place] for place in order] for row in [header, *(list(map(spelled, row)) for row in table)]]
    out = io.StringIO(newline="")
    if draw.random() < 0.2:
        out.writelines(json.dumps(dict(zip(lines[0], line, strict=True))) + "\n" for line in lines[1:])
    else:
        quoting = draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        ends = draw.choice(["\r\n", "\n", "\r"]) if quoting == csv.QUOTE_ALL else "\r\n"
        writer = csv.writer(out, delimiter=draw.choice(",;\t|"), quoting=quoting, lineterminator=ends)
        writer.writerows([["A title"], []] * draw.randint(0, 1) + lines)
    encoding = draw.choice(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
    content, read = out.getvalue().encode(encoding), {"encoding": encoding} if encoding[-2:] in ("be", "52") else {}
    with (
        patch.object(limits, "BLOCK_BYTES", draw.choice([64, 300, 1 << 20])),
        patch("appendload.formats.text.blocks._MIN_LAST_BLOCK_BYTES", 0),
    ):
        assert rows(content, TYPES, read=read) == table


@settings(max_examples=500)
@given(DRAWS)
def test_damaged_file_loads_or_fails_cleanly(draw):
    content = bytearray(draw.choice([CSV, CSV, *FILES.values()]))
    for _ in range(draw.randint(1, 4)):
        at = draw.randrange(len(content))
        content[at : at + draw.choice([0, 1, 1, 5])] = draw.choice([draw.randbytes(1), b'"', b"\n", b",", b"", b"\xff"])
    result = convert(bytes(content), COLUMNS, max_bad_rows=1)
    assert result.error.startswith("a.csv") if result.error else result.rows == len(result.values)
