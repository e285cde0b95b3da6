"""A line is left out on proof, fails the file on doubt, and otherwise loads."""

import random

import pytest
from support.reading import convert, error, rows, workbook_of

from appendload.config import Contract
from appendload.formats import Headers, limits
from appendload.formats.faults import BadFile, Notes
from appendload.formats.rows import non_records, sums
from appendload.formats.rows.grid_rows import Grid
from appendload.formats.rows.table_reader import TableReader

MONEY = "decimal(12,2)"
SALES = {"name": "string", "country": "string", "sales": MONEY}
STOCK = {"name": "string", "qty": "int", "amount": MONEY}
BANK = {"day": "date", "desc": "string", "amount": MONEY}
TEXTS = {"a": "string", "b": "string"}
TWO = "Shell,NL,10.25\nBP,GB,20.50\n"
THREE = "Shell,NL,110.27\nBP,GB,220.51\nEni,IT,31.10\n"
MORE = "OMV,AT,402.21\nMOL,HU,55.02\nINA,HR,60.00\n"
FOUR = "Acme,3,10.50\nBolt,4,20.25\nCore,8,31.00\nDyn,6,44.10\n"
DAYS = "2026-01-01,Rent,10.50\n2026-01-02,Shop,20.25\n2026-01-03,Fuel,31.00\n"

# The lines that start with > are not records.
PROVEN = {
    "a total": (SALES, THREE + ">Total,,361.88"),
    "a total in any language": (SALES, THREE + ">Yhteensä,,361.88"),
    "a total that fills the row": (STOCK, FOUR + ">합계,21,105.85"),
    "subtotals with no label": (SALES, THREE + ">,,361.88\n" + MORE + ">,,517.23\n>,,879.11"),
    "a total between rules": (SALES, THREE + ">-----,-----,-----\n>Total,,361.88\n>_____,_____,_____"),
    "a small total where a date belongs": (BANK, DAYS + ">Razem,,61.75"),
    "an average under a total": (BANK, DAYS + ">Razem,,61.75\n>Średnia,,20.58"),
    "short totals": (SALES, TWO + ">Total_Rows,2\n>Total_Amount,30.75"),
    "a small group after a proven one": (SALES, THREE + ">,,361.88\nOMV,AT,2\n>,,2\n" + MORE),
    "a trailer with a count": (BANK, DAYS + ">TRL,0000003,"),
    "a disclaimer": (BANK, DAYS + ">\n" + ">Nie jest to oferta.,,\n>,,\n" * 150 + ">London,,"),
    "a remark right under the rows": (BANK, DAYS + ">Checked by Ann,,"),
    "commas in a disclaimer": (SALES, TWO + ">\n>These figures, which are not audited, may change, and often do."),
    "a rule and a count": (SALES, ">----,-------,-----\n" + TWO + ">\n>(2 rows affected)\n>\n>Completion time: 09:15"),
    "units": (SALES, ">,,EUR\n" + TWO),
    "units in brackets": (SALES, ">(text),(ISO code),(millions)\n" + TWO),
    "the header in another case": (SALES, TWO + ">NAME,Country,Sales\n" + MORE),
}
DOUBTED = {
    "subtotals": (SALES, THREE + ">Väli,,361.88\n" + MORE + ">Väli,,517.23\n>Kaikki,,879.11"),
    "a payment of the invoices above it": (SALES, THREE + ">PAY-1,,361.88"),
    "a total that nets to nothing": (STOCK, "Cash,1,1300.55\nSales,1,-1000.25\nLoan,1,-300.30\n>Total,,0.00"),
    "one sum that agrees and one that does not": (STOCK, FOUR + ">Kaikki,21,110.00"),
    "an average that fills the row": (STOCK, FOUR + ">Total,21,105.85\n>Keskiarvo,5,26.46"),
    "a page number": (SALES, TWO + ">Page 1 of 1,,"),
    "a total that chance could give": (SALES, TWO + ">Yhteensä,,30.75"),
    "a total that differs": (SALES, TWO + ">Total,,99"),
    "a total of what does not add up": (STOCK, FOUR + ">Total,12,26.46"),
    "one sum in a full row": ({"name": "string", "amount": MONEY}, "A,10.50\nB,20.25\nC,31.10\n>Razem,61.85"),
    "a total with two labels": (STOCK | {"note": "string"}, FOUR.replace("\n", ",x\n") + ">Razem,21,105.85,wszystko"),
    "several totals": (SALES, TWO + ">Total: All, --,30.75\n>Total: Video,,10.25"),
    "a total for each currency": (SALES, TWO + ">Total EUR,,10.25\n>Total GBP,,20.50"),
    "an average under a total": (SALES, THREE + ">Total,,361.88\n>Keskiarvo,,120.63"),
    "a total above its rows": (SALES, ">Kaikki,,361.88\n" + THREE),
    "a subtotal that fills the row": (SALES, "NL,a,1\nNL,b,3\n>NL,Subtotal,4\nGB,c,4\nGB,d,1"),
    "a label that recurs under sums": (
        SALES,
        "N,a,1.50\nN,b,2.25\n>N,Razem,3.75\nS,c,4.00\nS,d,5.10\n>S,Razem,9.10\nW,e,1",
    ),
    "a label that recurs above sums": (
        STOCK,
        ">Razem,7,30.75\nA,3,10.50\nB,4,20.25\n>Razem,14,75.10\nC,8,31.00\nD,6,44.10",
    ),
    "balances": (BANK, ">,Opening balance,1000.00\n" + DAYS + ">,Closing balance,1061.75"),
    "balances in any language": (BANK, ">,Alku,1000.00\n" + DAYS + ">,Loppu,1061.75"),
    "a time": (SALES, TWO + ">File Creation Time: 0203202609:15,,"),
    "a trailer": (SALES, TWO + ">TRAILER,2,"),
    "a trailer that fills the row": (STOCK, FOUR + ">FOOTER,4,0.40"),
    "a trailer with a number for its type": (STOCK, FOUR + ">99,4,105.85"),
    "an end mark": (SALES, TWO + ">EOF,,"),
    "footnotes": (SALES, TWO + ">,,\n>1,Includes an estimate for the last week.,\n>2,Revised.,"),
    "a word under a blank row": (SALES, TWO + ">\n>Disclaimer,,"),
    "a sentence": (SALES, TWO + ">All of these figures may yet be revised.,,"),
    "a sentence between the rows": (SALES, TWO + ",,\n>These ones were sold in the spring.,,\n" + MORE),
    "a placeholder": (SALES, ">Brak danych,,"),
    "a second header": (dict.fromkeys(BANK, "string"), ">When,What,How much\n" + DAYS),
}
RECORDS = {
    "a company called Total": (SALES, "Total,FR,7\n" + TWO + "Total Wine,US,2"),
    "Total last, with the sum": (SALES, "A,NL,5\nB,GB,7\nTotal,FR,12"),
    "Total first, with the sum": (SALES, "Total,FR,12\nA,NL,5\nB,GB,7"),
    "Total alone": (SALES, "Total,FR,7"),
    "Total with no sales": (SALES, TWO + "Total,FR,"),
    "Total among figures": (STOCK, FOUR + "Total,5,7.00"),
    "Total in a name": (STOCK, FOUR + "Total Gas & Power,21,7.00"),
    "a last value that is the sum": (SALES, THREE + "OMV,AT,361.88"),
    "the same figures twice": (STOCK, "A,4711,1234.56\nB,4711,1234.56"),
    "multiples of one price": (STOCK, "A,1,9.99\nB,1,9.99\nC,2,19.98"),
    "a sparse row with a small sum": (SALES, "A,NL,1\nB,GB,2\nC,,3"),
    "an invoice that is the sum of two": (STOCK, "I-1,100,120.60\nI-2,250,300.31\nI-3,350,420.91\nI-4,80,96.00"),
    "a long product": (STOCK, FOUR + "Hex bolt M8 x 40 zinc plated (box of 100),,"),
    "a balance board": (SALES, TWO + "Balance board,,30.00"),
    "a payout": (BANK, DAYS + "2026-01-04,Payout,61.75"),
    "a sparse last row": (SALES, TWO + "Eni,,"),
    "a long name": (SALES, TWO + "The Very Long Company Name Limited,,"),
    "a colon": (SALES, TWO + "Mission: Impossible,,"),
    "a name with a count": (STOCK, FOUR + "4 row planter,,"),
    "a sparse row with the count": (SALES, TWO + "Eni,,2"),
    "the next ticket": (SALES, "T-1,a,1\nT-2,b,1\nT-3,c,1\nT-4,d,"),
    "a trailer's words": (SALES, TWO + "TRAILER-02,GB,2\nT,US,3"),
    "blank rows": (SALES, TWO + "\n" + MORE),
    "blank rows between all": (SALES, THREE.replace("\n", "\n\n") + "OMV,,"),
    "a sparse first row": (SALES, "Eni,,3\n" + TWO),
    "a row with no date": (BANK, DAYS + ",Card,2.00"),
    "dashes for nothing": (TEXTS, "-,-\nx,y\nz,w"),
}


def text_of(columns, body):
    return ",".join(columns) + "\n" + body.replace(">", "") + "\n"


def record_lines(body):
    return [at for at, line in enumerate(body.split("\n"), 2) if line.strip(",") and line[0] != ">"]


@pytest.mark.parametrize("case", [*PROVEN.values(), *RECORDS.values()], ids=[*PROVEN, *RECORDS])
def test_only_records_load(case, monkeypatch):
    columns, body = case
    text = text_of(columns, body)
    results = [convert(text, columns)]
    if "Total_Rows" not in body and "Completion" not in body:  # A sheet has no short rows.
        results.append(convert(workbook_of(text), columns, "a.xlsx"))
    monkeypatch.setattr(limits, "BATCH_CELLS", 1)
    results.append(convert(text + "\n \n", columns))
    for result in results:
        assert (result.error, result.lines) == (None, record_lines(body))
        assert bool(result.notes.warnings) == (">" in body)


def by_the_first_advice(text, columns):
    """The result of setting what each refusal offers first."""
    read = {}
    for _ in range(4):
        if not (result := convert(text, columns, read=read)).error:
            break
        fix = result.refusal["fixes"][0]
        name = fix["setting"].removeprefix("read.")
        read[name] = "|".join(filter(None, [read.get(name), fix["value"]]))
    return result


@pytest.mark.parametrize("kind", DOUBTED)
def test_doubt_fails_the_file_and_both_settings_work(kind):
    columns, body = DOUBTED[kind]
    text = text_of(columns, body)
    assert convert(text, columns).refusal["code"] == "doubtful_line"
    assert by_the_first_advice(text, columns).lines == record_lines(body)
    assert convert(text, columns, read={"footer": ""}).lines == record_lines(body.replace(">", ""))


@pytest.mark.parametrize(
    ("columns", "body"),
    [
        (SALES, TWO + "\n(3 rows affected)"),
        (SALES, TWO + "\n(3 Zeilen betroffen)"),
        (BANK, DAYS + "\nRecords: 9,,"),
        (BANK, DAYS + "Total,,99.00"),
        (BANK, DAYS + "TRL,7,"),
        (SALES, TWO + "\n9 rows in set (0.00 sec)"),
        (SALES, TWO + "\n3 filas seleccionadas."),
        (SALES, TWO + "\nAnzahl Datensätze: 9"),
        ({"a": "string"}, "x\ny\n\n(9 rows affected)"),
    ],
)
def test_a_stated_figure_that_differs_fails_the_file(columns, body):
    assert convert(text_of(columns, body), columns, max_bad_rows=5).refusal["code"] == "stated_figure"


@pytest.mark.parametrize(
    "last", ["2026-01-0", "2026-01-04,Sh", "soon,Shop,1.00", "Kaikki,,99.00", "Pending", "\nTBC,Shop,POA"]
)
def test_a_last_row_that_may_be_a_damaged_record_is_a_bad_row(last):
    result = convert(text_of(BANK, DAYS + last), BANK, max_bad_rows=1)
    assert (len(result.values), result.rejected_rows) == (3, 1)


def test_a_bad_row_that_may_be_no_record_names_its_setting():
    assert by_the_first_advice(text_of(BANK, DAYS + "Pending"), BANK).lines == [2, 3, 4]


def test_records_above_the_header_or_under_the_footer_fail_the_file():
    assert "above the header" in error(DAYS + text_of(BANK, DAYS), BANK)
    assert len(rows("Account:,Ann,12\n" + text_of(SALES, TWO), SALES)) == 2
    assert "looks like data" in error(text_of(SALES, "Total Wine,US,2\n" + TWO), SALES, read={"footer": "^Total"})


def test_one_column_keeps_all_but_a_rule_and_a_true_count():
    names = ["a", "Total", "Generated on Monday", "b"]
    assert rows("v\n" + "\n\n".join(names), {"v": "string"}) == [(name,) for name in names]
    assert rows("v\n---\na\nb\n\n(2 rows affected)\n", {"v": "string"}) == [("a",), ("b",)]


def test_sums_follow_decimal_commas():
    text = "name;country;sales\nA;NL;1.000,53\nB;GB;-0,25\n\nYhteensä;;1.000,28\n"
    assert len(rows(text, SALES)) == 2


@pytest.mark.parametrize("block", [1 << 10, 1 << 14, 1 << 23])
def test_totals_of_a_long_file_are_found_wherever_blocks_are_cut(block, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", block)
    group = "".join(f"company {at},NL,{at}.25\n" for at in range(700))
    result = convert(text_of(SALES, (group + ",,244825.00\n\n") * 9 + f"Kaikki,,{244825 * 9}\n(6300 rows)"), SALES)
    assert len(result.values) == 6300 and len(result.notes.detected["left_out"]["total"]) == 10


def test_a_total_of_more_than_can_be_added_up_is_doubted(monkeypatch):
    monkeypatch.setattr(sums, "KEPT_CELLS", 1200)
    body = "".join(f"c{at},1,2.50\n" for at in range(2000))
    assert "may be a total" in error(text_of(STOCK, body + "Razem,2000,5000.00"), STOCK)


def outcome(table, size, columns):
    notes, headers = Notes(), Headers(Contract.model_validate({"columns": columns}))
    reader, numbered = TableReader(headers, (1, list(columns)), (), notes), list(enumerate(table, 2))
    grids = (Grid.of(numbered[at : at + size], reader.width) for at in range(0, len(table), size))
    try:
        return [line for cells in reader.records(grids) for line in cells.lines.to_pylist()], notes
    except BadFile as fault:
        return str(fault), fault.line


def test_any_mix_of_lines_gives_one_outcome_wherever_it_is_cut(monkeypatch):
    monkeypatch.setattr(non_records, "EDGE_ROWS", 22)
    cases = [*PROVEN.values(), *DOUBTED.values(), *RECORDS.values()]
    odd = sorted({line.lstrip(">") for _, body in cases for line in body.split("\n")})
    for seed in range(120):
        chance, table, total = random.Random(seed), [], 0
        for at in range(chance.choice([1, 3, 8, 70])):
            total += (value := chance.randint(1, 99999))
            is_odd = chance.random() < 0.03
            table.append(chance.choice(odd).split(",") if is_odd else [f"company {at}", "NL", str(value)])
            if chance.random() < 0.1:
                table.append([chance.choice(["", "Total", "Subtotal", "NL"]), "", str(total)])
                total = 0
        table += [line.split(",") for line in chance.sample(odd, chance.randint(0, 3))]
        columns = SALES if seed % 2 else dict.fromkeys(SALES, "string")
        assert outcome(table, chance.randint(1, 9), columns) == outcome(table, 1000, columns), seed
