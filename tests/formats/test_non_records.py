"""Totals, trailers, remarks, rules and units never become rows, and records that look like them always do."""

import csv
import io
import random

import openpyxl
import pytest
from support.reading import convert, error, rows

from appendload.config import Contract
from appendload.formats import Headers, limits
from appendload.formats.faults import BadFile, Notes
from appendload.formats.rows import non_records
from appendload.formats.rows.grid_rows import Grid
from appendload.formats.rows.table_reader import TableReader

MONEY = "decimal(12,2)"
SALES = {"name": "string", "country": "string", "sales": MONEY}
HEADER = "name,country,sales\n"
TWO = "Shell,NL,10.25\nBP,GB,20.50\n"
MORE = "Eni,IT,1.10\nOMV,AT,2.20\n"

# The lines that start with > are not records.
LEFT_OUT = {
    "total": TWO + ">Total,,30.75",
    "several totals": TWO + ">Total: All, --,30.75\n>Total: Video,,10.25\n>Total: Search,,20.50",
    "a total for each currency": TWO + ">Total EUR,,10.25\n>Total GBP,,20.50",
    "short notes": TWO + ">,,\n>(p) provisional,,\n>Quelle: Bundesamt,,",
    "subtotals": TWO + ">Subtotal,,30.75\n" + MORE + ">Subtotal,,3.30\n>Grand total,,34.05",
    "totals of groups": "A,NL,1\nB,NL,2\n>NL Total,,3\nC,GB,4\n>GB Total,,4\n>Total,,7",
    "subtotals that fill the row": "NL,Shell,1\nNL,Ahold,2\n>NL,Subtotal,3\nGB,BP,4\n>GB,Subtotal,4",
    "subtotals with no label": TWO + ">,,30.75\n" + MORE + ">,,3.30\n>,,34.05",
    "a label in another language": TWO + ">\n>Yhteensä,,30.75",
    "a total under the header": ">Total,,34.05\n" + TWO + MORE,
    "a total at each end": ">Total,,30.75\n" + TWO + ">Total,,30.75",
    "a total and an average": TWO + ">Total,,30.75\n>Average,,15.38",
    "a total between rules": TWO + ">-----,-----,-----\n>Total,,30.75\n>_____,_____,_____",
    "a total and notes": TWO + ">Total,,30.75\n>,,\n>Notes,,\n>All of the figures are provisional.,,",
    "short totals": TWO + ">Total_Rows,2\n>Total_Amount,30.75",
    "a padded time": TWO + ">File Creation Time: 0203202609:15,,",
    "a padded trailer": TWO + ">TRAILER,2,",
    "a trailer with a sum": TWO + ">TRL,0000002,30.75",
    "a trailer of one letter": TWO + ">T,2,",
    "an end mark": TWO + ">EOF,,",
    "footnotes": TWO + ">,,\n>1,Includes an estimate for the last week.,\n>2,Revised since the last release of it.,",
    "a source": TWO + ">\n>Source:,Statistics office,",
    "a long disclaimer": TWO + ">\n" + ">This is not an offer to buy or sell anything.,,\n>,,\n" * 150 + ">London,,",
    "commas in a disclaimer": TWO + ">\n>These figures, which are not audited, may change, and often do.",
    "a rule and a count": ">----,-------,-----\n"
    + TWO
    + ">\n>(2 rows affected)\n>\n>Completion time: 2026-02-03T09:15",
    "units": ">,,EUR\n" + TWO,
    "units in brackets": ">(text),(ISO code),(millions)\n" + TWO,
}
RECORDS = {
    "a company called Total": "Total,FR,7\n" + TWO + "Total Wine,US,2",
    "Total last": TWO + "Total,FR,7",
    "Total last, with the sum": "A,NL,5\nB,GB,7\nTotal,FR,12",
    "Total first, with the sum": "Total,FR,12\nA,NL,5\nB,GB,7",
    "Total alone": "Total,FR,7",
    "Total with no sales": TWO + "Total,FR,",
    "a last value that is the sum": TWO + "Eni,IT,30.75",
    "a sparse last row": TWO + "Eni,,",
    "a sparse last row with a long name": TWO + "The Very Long Company Name Limited,,",
    "a sparse last row with a colon": TWO + "Mission: Impossible,,",
    "a sparse last row with the count": TWO + "Eni,,2",
    "a blank row in the middle": TWO + "\n" + MORE,
    "a sparse first row": "Eni,,3\n" + TWO,
    "a trailer's words": TWO + "Trailer Parts,GB,2\nT,US,3",
    "dashes for nothing": "-,-,1\n" + TWO,
}


def workbook(text):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for cells in csv.reader(io.StringIO(text)):
        book.active.append([float(cell) if cell.replace(".", "").isdigit() else cell or None for cell in cells])
    book.save(out)
    return out.getvalue()


def record_lines(body):
    return [at for at, line in enumerate(body.split("\n"), 2) if line.strip(",") and line[0] != ">"]


@pytest.mark.parametrize("kind", [*LEFT_OUT, *RECORDS])
def test_only_records_load(kind, monkeypatch):
    body = (LEFT_OUT | RECORDS)[kind]
    text = HEADER + body.replace(">", "") + "\n"
    results = [convert(text, SALES), convert(text, dict.fromkeys(SALES, "string"))]
    if kind != "short totals":
        results.append(convert(workbook(text), SALES, "a.xlsx"))
    monkeypatch.setattr(limits, "BATCH_CELLS", 1)
    results.append(convert(text + "\n" + " \n", SALES))
    for result in results:
        assert (result.error, result.lines) == (None, record_lines(body))
        assert bool(result.notes.warnings) == ("left_out" in result.notes.detected) == (kind in LEFT_OUT)


@pytest.mark.parametrize(
    "body, setting",
    [
        ("NL,a,10\nNL,b,20\nNL,,30\nGB,c,1\n", "skip"),
        (TWO + "Total,,99\n", "footer"),
        ("A,NL,10\nB,NL,20\nTotal,NL,30\nC,GB,1\n", "skip"),
        (TWO + ",,\nThese ones were sold in the spring.,,\n" + MORE, "skip"),
        (TWO + "All of these figures may yet be revised.,,\n", "footer"),
    ],
)
def test_unclear_line_fails_and_the_setting_it_names_works(body, setting):
    message = error(HEADER + body, SALES)
    pattern = message.partition(f"read.{setting} = '")[2].partition("'")[0]
    everything = rows(HEADER + body, SALES, read={"footer": ""})
    assert len(rows(HEADER + body, SALES, read={setting: pattern})) == len(everything) - 1


STOCK = {"name": "string", "qty": "int", "amount": MONEY}
FOUR = "name,qty,amount\nAcme,3,10.50\nBolt,4,20.25\nCore,8,31.00\nDyn,6,44.10\n"
BANK = {"day": "date", "desc": "string", "amount": MONEY}
DAYS = "2026-01-01,Rent,10.50\n2026-01-02,Shop,20.25\n2026-01-03,Fuel,31.00\n"
OPENING, CLOSING = ",Opening balance,1000.00\n", ",Closing balance,1061.75\n"
LETTERS = {"a": "string", "b": "string"}


@pytest.mark.parametrize(
    "text, columns, count, warning",
    [
        (HEADER + TWO + "Eni,,30.75\n", SALES, 3, "may be a total"),
        (
            "sym,day,px\nAAPL,2026-01-05,1.5\nMSFT,2026-01-05,2.5\nEOF,2026-01-05,\n",
            {"sym": "string", "day": "date", "px": "float"},
            3,
            None,
        ),
        (
            "id,desc,ref,by,amount\n1,Rent,A1,Ann,20.00\n2,Shop,A2,Bob,30.00\n3,Total,,Cy,47.10\n",
            {"id": "int", "desc": "string", "ref": "string", "by": "string", "amount": MONEY},
            3,
            None,
        ),
        (FOUR + "Total Gas & Power,21,7.00\n", STOCK, 5, None),
        (FOUR + "Eon,4,105.85\n", STOCK, 5, None),
        *((FOUR + f"{start},105.85\n", STOCK, 4, "taken for a footer") for start in ("T,000004", "99,4", "9,4")),
        (FOUR + "T,4,\n", STOCK, 5, "may be a footer"),
        (FOUR + "\nSource,,\nEurostat,,\n", STOCK, 6, '"Source" was loaded'),
        (FOUR + "\nDisclaimer,,\n", STOCK, 5, "may be a footer"),
        ("day,desc,amount\n" + OPENING + DAYS + CLOSING, BANK, 3, "taken for a balance"),
        ("day,desc,amount\n" + OPENING + DAYS, BANK, 4, "may be a balance"),
        ("day,desc,amount\n" + DAYS + CLOSING, BANK, 4, "may be a balance"),
        ("day,desc,amount\n" + DAYS + ",Card,1.00\n" + DAYS + ",Card,2.00\n", BANK, 8, None),
        ("a,b\n-,-\nx,y\nz,w\n\n(2 rows affected)\n", LETTERS, 2, "taken for a rule"),
        ("a,b\n-,-\nx,y\nz,w\n", LETTERS, 3, None),
    ],
)
def test_weak_evidence_keeps_a_row_and_strong_evidence_leaves_it_out(text, columns, count, warning):
    result = convert(text, columns)
    assert (result.error, len(result.values)) == (None, count)
    assert warning in " ".join(result.notes.warnings) if warning else not result.notes.warnings


@pytest.mark.parametrize(
    "text, columns",
    [
        ("day,desc,amount\n" + DAYS + ",Pending card payment,61.75\n", BANK),
        (FOUR + "END,4,\n", STOCK),
        ("a,b\nGood,Ann\nFine,Bob\n\nThe parcel came late and the box was wet.,\n", LETTERS),
        (HEADER + "N,a,1.50\nN,b,2.25\nN Ergebnis,,3.75\nS,c,4.00\n", SALES),
    ],
)
def test_row_that_may_be_real_is_never_dropped(text, columns):
    assert "or may be data" in error(text, columns)


@pytest.mark.parametrize("above", [False, True])
@pytest.mark.parametrize("label", ["Sum", "Gesamt", "Итого", "All", "Yhteensä"])
def test_label_that_recurs_with_the_sum_of_its_group_is_named(label, above):
    groups = [(f"N,{label} Ltd,1.50\nN,b,2.25\n", f"N,{label},3.75\n"), ("S,c,4.00\nS,d,5.10\n", f"S,{label},9.10\n")]
    text = HEADER + "".join(total + body if above else body + total for body, total in groups)
    pattern = error(text, SALES).partition("read.skip = '")[2].partition("'")[0]
    assert [row[1] for row in rows(text, SALES, read={"skip": pattern})] == [f"{label} Ltd", "b", "c", "d"]


def test_row_of_types_names_the_setting():
    assert "read.skip" in error(FOUR.replace("\n", "\ntext,number,number\n", 1), STOCK)


def test_words_under_the_header_are_named_as_the_cause():
    assert "row of units" in error(
        "at,low,high\nwhen,least,most\n1,2,3\n4,5,6\n", dict.fromkeys(["at", "low", "high"], "int")
    )


def test_one_column_keeps_all_but_a_rule_and_a_true_count():
    names = ["a", "Total", "Generated on Monday", "(9 rows affected)"]
    assert rows("v\n" + "\n\n".join(names), {"v": "string"}) == [(name,) for name in names]
    assert rows("v\n---\na\nb\n\n(2 rows affected)\n", {"v": "string"}) == [("a",), ("b",)]


def test_sums_follow_decimal_commas():
    assert len(rows("name;country;sales\nA;NL;1.000,50\nB;GB;-0,25\n\nYhteensä;;1.000,25\n", SALES)) == 2


@pytest.mark.parametrize("block", [1 << 10, 1 << 14, 1 << 23])
def test_totals_of_a_long_file_are_found_wherever_blocks_are_cut(block, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", block)
    group = "".join(f"company {at},NL,{at}.25\n" for at in range(700))
    text = HEADER + f"Total,,{244825 * 9}\n" + (group + ",,244825.00\n\n") * 9 + f"Kaikki,,{244825 * 9}\n(6300 rows)\n"
    result = convert(text, SALES)
    assert len(result.values) == 6300 and len(result.notes.detected["left_out"]["total"]) == 11


def outcome(table, size, columns):
    notes, headers = Notes(), Headers(Contract.model_validate({"columns": columns}))
    reader, numbered = TableReader(headers, (1, list(columns)), (), notes), list(enumerate(table, 2))
    grids = (Grid.of(numbered[at : at + size], reader.width) for at in range(0, len(table), size))
    try:
        return [line for cells in reader.records(grids) for line in cells.lines.to_pylist()], notes
    except BadFile as fault:
        return str(fault), fault.line


def test_any_mix_of_lines_gives_one_outcome_wherever_it_is_cut(monkeypatch, seeds=range(120)):
    monkeypatch.setattr(non_records, "EDGE_ROWS", 22)
    odd = sorted({line.lstrip(">") for body in (LEFT_OUT | RECORDS).values() for line in body.split("\n")})
    for seed in seeds:
        chance, table, total = random.Random(seed), [], 0
        for at in range(chance.choice([1, 3, 8, 70])):
            total += (value := chance.randint(1, 999))
            table.append(
                [f"company {at}", "NL", str(value)] if chance.random() < 0.9 else chance.choice(odd).split(",")
            )
            if chance.random() < 0.1:
                table.append([chance.choice(["", "Total", "Subtotal", "NL"]), "", str(total)])
                total = 0
        table += [line.split(",") for line in chance.sample(odd, chance.randint(0, 3))]
        columns = SALES if seed % 2 else dict.fromkeys(SALES, "string")
        assert outcome(table, chance.randint(1, 9), columns) == outcome(table, 1000, columns), seed


def test_ordinary_random_tables_never_lose_a_row():
    names = ["Total", "Total Wine", "Shell", "T", "Sum", "End", "Notes", "Acme Holdings Ltd.", "Count", "x", "O'Neil"]
    loaded = 0
    for seed in range(300):
        chance = random.Random(seed)
        makers = {
            "string": lambda: chance.choice(names[2:]),  # noqa: B023
            "int": lambda: str(chance.randint(0, chance.choice([3, 20, 5000]))),  # noqa: B023
            MONEY: lambda: f"{chance.randint(-500, 9000) / 100:.2f}",  # noqa: B023
            "date": lambda: f"2026-01-{chance.randint(10, 28)}",  # noqa: B023
        }
        kinds = ["string", "string", *chance.choices(list(makers), k=chance.randint(0, 3))]
        table = [
            [chance.choice(names), f"k{at}", *(makers[kind]() if chance.random() > 0.2 else "" for kind in kinds[2:])]
            for at in range(chance.randint(1, 12))
        ]
        for cells in table:
            if cells[0] in names[2:4] and chance.random() < 0.4:
                cells[1] = ""
        lines = [",".join(cells) + chance.choice(["\n"] * 9 + ["\n\n"]) for cells in table]
        columns = {f"c{at}": "string" if seed % 2 else kind for at, kind in enumerate(kinds)}
        result = convert(",".join(columns) + "\n" + "".join(lines), columns)
        assert "read.footer" in result.error if result.error else len(result.values) == len(table), seed
        loaded += not result.error
    assert loaded >= 297
