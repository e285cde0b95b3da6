"""Whatever is converted in bulk gives the same rows, rejects and notes as it would one value at a time."""

import io
import json
import random
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
from support.reading import convert

from appendload.formats.nested import json_lines
from appendload.formats.workbook import xlsx_plain
from appendload.load.values import column
from appendload.load.values.column import ColumnReader

NEVER = 10**9
ODD_NUMBERS = [
    "N/A",
    "",
    "-0",
    "0,00",
    "1e3",
    "12,34,5",
    "1 23",
    "--1",
    "(1",
    "9" * 19,
    "1.23456",
    "$",
    "1.",
    ".5",
    "007",
]
ODD_TIMES = ["N/A", "", "31.02.2026 10:00:00", "2026-02-30 10:00", "01/01/2026 24:00:00", "13/13/2026 0:00:60 AM"]


def outcome(*arguments, **settings):
    result = convert(*arguments, max_bad_rows="100%", **settings)
    # Which cells are named for a clash or a doubt depends on which are looked at first.
    error = next((words for words in ("two ways", "settles it") if words in str(result.error)), result.error)
    return error or (repr(result.values), result.lines, result.reasons, result.notes.detected, result.notes.warnings)


def both_ways(monkeypatch, module, threshold, *arguments, **settings):
    found = []
    for few in (1, NEVER):
        monkeypatch.setattr(module, threshold, few)
        found.append(outcome(*arguments, **settings))
    return found


def as_table(cells):
    return "id\tv\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells))


def numbers(draw):
    mark = draw.choice(".,")
    separator = draw.choice(["", ",."[mark == ","], ",."[mark == ","], " ", "'", "\u202f"])
    around = draw.sample(["{}", "-{}", "${}", "-${}", "({})", "{}-", "{} €", "USD {}", "+{}", "−{}", "kr. {}"], 3)
    for _ in range(draw.choice([3, 40])):
        whole = f"{draw.randrange(10 ** draw.choice([1, 3, 4, 7, 10, 11, 16, 19])):_}".replace("_", separator)
        fraction = draw.choice(["", f"{mark}0", f"{mark}{draw.randrange(100):02}", f"{mark}{draw.randrange(1000):03}"])
        yield draw.choice(ODD_NUMBERS) if draw.random() < 0.1 else draw.choice(around).format(whole + fraction)


@pytest.mark.parametrize("kind", ["int", "float", "decimal(12,2)", "decimal(38,3)", "decimal(2,2)", "decimal(4,0)"])
@pytest.mark.slow
def test_numbers(monkeypatch, kind):
    for seed in range(40):
        draw = random.Random(f"{kind} {seed}")
        read = draw.choice([{}, {}, {"decimal": "."}, {"decimal": ","}])
        table = as_table(numbers(draw)), {"id": "int", "v": kind}
        quick, careful = both_ways(monkeypatch, column, "FEW_TEXTS", *table, read=read)
        assert quick == careful, table


@pytest.mark.parametrize("kind", ["timestamp", "timestamptz"])
@pytest.mark.slow
def test_times(monkeypatch, kind):
    days = ["%d.%m.%Y", "%m/%d/%Y", "%-m/%-d/%Y", "%d %b %Y", "%Y-%m-%d", "%a, %d %B %Y at", "%Y%m%d", "%d/%m/%y"]
    clocks = [" %H:%M:%S", " %-H:%M", " %I:%M:%S %p", " %-I:%M%P", "T%H:%M:%S.%f", " %H:%M +02:00", " %H:%M:%SZ"]
    for seed in range(100):
        draw = random.Random(f"{kind} {seed}")
        spellings = [day + clock for day in draw.sample(days, 1) for clock in draw.sample(clocks, 2)]
        start = datetime(2026, *draw.choice([(1, 1), (3, 26), (10, 22), (4, 10)]))
        moments = (start + timedelta(seconds=draw.randrange(6 * 86400), microseconds=n) for n in range(60))
        cells = [
            draw.choice(ODD_TIMES) if draw.random() < 0.03 else f"{one:{draw.choice(spellings)}}" for one in moments
        ]
        formats = [one.replace("%-", "%").replace("%P", "%p") for one in spellings] if draw.random() < 0.3 else []
        settings = {"read": draw.choice([{}, {}, {"date_order": "dmy"}]), "timezone": "Europe/Berlin"}
        table = as_table(cells), {"id": "int", "v": {"type": kind, "formats": formats}}
        quick, careful = both_ways(monkeypatch, column, "FEW_TEXTS", *table, **settings)
        assert quick == careful, table


@pytest.mark.parametrize(
    ("kind", "cell", "odd"),
    [
        ("decimal(12,2)", lambda n: f"{n}.25", "N/A"),
        ("decimal(12,2)", lambda n: f"{n}.25", "1.23456"),
        ("decimal(12,2)", lambda n: f"${n:,}.50", "($1.50)"),
        ("timestamp", lambda n: f"{datetime(2026, 1, 1) + timedelta(seconds=401 * n):%m/%d/%Y %-I:%M:%S %p}", "x"),
    ],
)
def test_few_cells_take_the_careful_path(monkeypatch, kind, cell, odd):
    real, calls = ColumnReader._meanings, []
    monkeypatch.setattr(ColumnReader, "_meanings", lambda *given: calls.append(1) or real(*given))
    result = convert(as_table([*map(cell, range(5000)), odd]), {"id": "int", "v": kind}, max_bad_rows=1)
    assert len(result.values) >= 5000 and len(calls) < 600


def test_json_lines(monkeypatch):
    texts = ["a", "", " b ", ": x", 'say "id": 1', "é", "\\", "\ud83d", "😀", "x\ny", "}", "null", "1,5", "\0"]
    values = [*texts, None, True, 1, -0.5, 1e21, [], [1], {}, {"v": 1}]
    odd_lines = ["", "  ", "[1]", '{"id": 1, "id": 2}', '{"id": 01, "v": "a"}', '{"id": 1, "v": "a"', '{"id": NaN}']
    columns = {"id": "decimal(30,1)", "v": "string", "in.x": {"type": "float", "optional": True}}
    for seed in range(60):
        draw = random.Random(seed)
        style = {"separators": draw.choice([(",", ":"), (", ", ": ")]), "ensure_ascii": draw.random() < 0.5}
        lines = []
        for n in range(40):
            record = {"id": n, "v": draw.choice(values), "in": {"x": draw.choice([1.5, "2,5", None])}, "more": n}
            record = {name: value for name, value in record.items() if draw.random() < 0.95}
            lines.append(draw.choice(odd_lines) if n > 1 and draw.random() < 0.1 else json.dumps(record, **style))
        content = draw.choice(["\n", "\r\n"]).join(lines).encode(errors="replace")
        quick, careful = both_ways(monkeypatch, json_lines, "FEW_LINES", content, columns, "a.jsonl")
        assert quick == careful, lines


def test_json_lines_that_are_alike_are_not_parsed_one_by_one(monkeypatch):
    monkeypatch.delattr(json_lines.RecordBatch, "add")
    content = "".join(json.dumps({"id": n, "v": f"é {n}"}) + "\n" for n in range(100))
    assert convert(content, name="a.jsonl").values == [(n, f"é {n}") for n in range(100)]


def workbook(draw, change):
    book, out = openpyxl.Workbook(), io.BytesIO()
    values = [None, 1, -2.5, 10**15, "a & <b>", " c ", "_x000D_", True, "#DIV/0!", "#N/A", date(2026, 1, 2), time(1, 2)]
    book.active.append(["id", "v"])
    for n in range(30):
        row = draw.choice([1, 1, 1, 3]) + book.active.max_row
        book.active.cell(row, 1, n).number_format = draw.choice(["General", "0000"])
        book.active.cell(row, 2, draw.choice([*values, datetime(2026, 1, 2, 3, 4, 5), timedelta(hours=30)]))
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(out, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if "sheets/" in name else old.read(name))
    return out.getvalue()


@pytest.mark.parametrize(
    ("change", "is_plain"),
    [
        (lambda xml: xml, True),
        (lambda xml: xml.replace(b"</row>", b"</row>\n  "), True),
        (lambda xml: xml.replace(b'"n"><v>1</v>', b'"str"><f>A1&amp;""</f><v>x &lt; y</v>'), True),
        (lambda xml: xml.replace(b"<v>20</v>", b"<v>2&#48;</v>"), False),
        (lambda xml: xml.replace(b"<v>20</v>", b"<v>20</v><!-- <v>7</v> -->"), False),
        (lambda xml: xml.replace(b' r="A', b' x="A'), False),
        (lambda xml: xml[: xml.index(b"<v>20</v>")], False),
        (lambda xml: xml[:-5], False),
    ],
)
def test_workbooks(monkeypatch, change, is_plain):
    def never(worksheet):
        raise xlsx_plain.NotPlain

    for seed in range(3):
        content = workbook(random.Random(seed), change)
        with monkeypatch.context() as patch:
            if is_plain:
                patch.delattr("openpyxl.worksheet._read_only.ReadOnlyWorksheet.iter_rows")
            quick = outcome(content, {"id": "string", "v": "string"})
        with monkeypatch.context() as patch:
            patch.setattr(xlsx_plain, "plain_rows", never)
            assert quick == outcome(content, {"id": "string", "v": "string"})
