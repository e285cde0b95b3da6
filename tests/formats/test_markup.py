"""XML and HTML tables."""

import html
import random
from xml.sax.saxutils import escape, quoteattr

import pytest
from support.reading import convert, error, guessed, rows

from appendload.formats import limits

TWO = [(1, "a"), (2, "b")]
HEAD, BODY = "<tr><th>id</th><th>v</th></tr>\n", "<tr><td>1</td><td>a</td></tr>\n<tr><td>2</td><td>b</td></tr>\n"
TABLE = f"<table>{HEAD}{BODY}</table>"


def random_rows(rng):
    def word():
        return "".join(rng.choices("ab<>&\"';é漢", k=rng.randint(1, 6)))

    return [(number, f"{word()} {word()}") for number in range(rng.randint(1, 12))]


@pytest.mark.parametrize("seed", range(15))
def test_random_xml_gives_its_rows_and_lines_and_fails_when_cut(seed):
    rng = random.Random(seed)
    expected, encoding = random_rows(rng), rng.choice(["utf-8", "utf-16", "iso-8859-15", "gb18030"])
    shapes = [
        lambda key, text: f"<n:row id='{key}' v={quoteattr(text)}/>",
        lambda key, text: f"<row><id>{key}</id><!-- c --><v>{escape(text)}</v></row>",
        lambda key, text: f"<n:row><n:v>{escape(text)}</n:v><id> <![CDATA[{key}]]> </id></n:row>",
    ]
    shape = rng.choice(shapes)
    body = "\n".join(shape(*row) for row in expected)
    text = f'<?xml version="1.0" encoding="{encoding}"?>\n<f xmlns="u" xmlns:n="u"><by>x</by><rows>\n{body}</rows></f>'
    content = text.encode(encoding, "xmlcharrefreplace")
    result = convert(content)
    assert (result.values, result.lines) == (expected, list(range(3, 3 + len(expected))))
    assert not result.notes.warnings
    assert error(content[: rng.randrange(1, len(content))])


@pytest.mark.parametrize("seed", range(15))
def test_random_html_gives_its_rows_and_lines_and_fails_when_cut(seed):
    rng = random.Random(seed)
    expected, cell, end = random_rows(rng), rng.choice(["th", "TD"]), rng.choice(["</td>", ""])
    body = "\n".join(f"<tr><td>{key}{end}<td><b>{html.escape(text)}</b>&nbsp;{end}" for key, text in expected)
    table = f"<table><tr><{cell}>ID<{cell}>V\n{body}</table>"
    page = rng.choice(["{}", "<html><table><tr><td>Menu<td>{}</table><script>'<td>'</script></html>"]).format(table)
    result = convert(page, name="a.xls")
    assert (result.values, result.lines) == (expected, list(range(2, 2 + len(expected))))
    assert not result.notes.warnings
    assert error(page[: rng.randrange(1, page.index("</table>") + 7)])


@pytest.mark.parametrize(
    "text",
    ["<id>,<v>\n1,a\n2,b\n", "<ID>\t<V>\n1\ta\n2\tb\n", "<b>Title</b>,\nid,v\n1,a\n2,b\n", "ORC,id,v\n,1,a\n,2,b\n"],
)
def test_csv_that_only_starts_like_another_format(text):
    assert rows(text) == TWO


@pytest.mark.parametrize(
    "text",
    [
        '\n<?xml version="1.0" encoding="utf-16"?><a><r id="1">\n<v>a</v></r><r id="2" v="b"/></a>',
        "<table><row><id>1</id><v>a</v></row><row><id>2</id><v>b</v></row></table>",
        '<a><g><v id="1">a</v></g><g><v id="2">b</v></g></a>',
        '<!DOCTYPE a [<!ELEMENT a ANY>]><a><r id="1" v="a"/><r id="2" v="b"/></a>',
    ],
)
def test_xml_shapes(text):
    assert rows(text) == TWO


def test_xml_has_dotted_paths_and_tells_namespaces_apart(tmp_path):
    text = '<a xmlns:g="u"><r><id>1</id><g:id>x</g:id><pay unit="EUR">2</pay><p>a <u><i>b</i></u> c</p></r></a>'
    assert guessed(tmp_path, text) == ["id", "g:id", "pay", "pay.unit", "p", "p.u.i"]
    columns = {"id": "int", "g_id": "string", "pay": "int", "pay_unit": "string", "p": "string"}
    assert rows(text, columns) == [(1, "x", 2, "EUR", "a b c")]


def test_repeated_xml_child_is_never_dropped():
    result = convert("<a><r><id>1</id><v>a</v><v>b</v></r>\n<r><id>2</id><id>3</id></r></a>", max_bad_rows=1)
    assert (result.values, result.reasons[0][0]) == ([(1, '["a","b"]')], 2)
    assert "read.records" in result.notes.warnings[0]


def test_xml_with_two_lists_or_none():
    text = '<a><new><r id="1" v="a"/></new><old><r id="2" v="b"/></old></a>'
    assert "read.records" in error(text)
    assert rows(text, read={"records": "old.r"}) == [(2, "b")]
    assert "new.r" in error(text, read={"records": "other"})
    assert rows("<rows></rows>") == []
    assert "XML" in error("<Error><Code>AccessDenied</Code></Error>")


def test_xml_entities_are_refused(tmp_path):
    (local := tmp_path / "local.txt").write_text("private")
    for doctype in ('[<!ENTITY e "x">]', f'[<!ENTITY e SYSTEM "{local}">]', f'SYSTEM "{local}"', "[%p;]"):
        assert "entity" in error(f'<!DOCTYPE a {doctype}><a><r id="1"><v>&e;</v></r></a>')


def test_excel_2003_xml_is_refused_by_name():
    text = '<?xml version="1.0"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"></Workbook>'
    assert "Excel 2003 XML" in error(text)


def test_limits(monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 1 << 20)
    long = "x" * (3 << 20)
    for text in (
        "<a><b/>" + "<a>" * 200,
        "<a>" + "".join(f"<t{number}/>" for number in range(limits.XML_PATHS)) + "</a>",
        f"<a><r id='1' v='{long}'/></a>",
        f"<a><r id='1'><v>{long}</v></r></a>",
        "<table><tr><td>" * 200,
        "<table><tr><td colspan=999999>",
        f"<table>{HEAD}<tr><td>1<td>{long}</table>",
    ):
        assert "which is the limit" in error(text + "</td>" * text.startswith("<table"))


def test_html_spans_and_breaks(tmp_path):
    text = (
        "<table><tr><td colspan=3>Report<tr><th rowspan=2>id<th colspan=2>Text<tr><th>v<th>w"
        "<tr><td rowspan=2>1<td>a<br>\n b<td rowspan=2>x<tr><td>c<tr><td>2<td colspan=2>d</table>"
    )
    result = convert(text, {"id": "int", "v": "string", "w": "string"})
    assert (result.values, result.notes.warnings) == ([(1, "a\nb", "x"), (1, "c", "x"), (2, "d", None)], [])
    assert guessed(tmp_path, text) == ["id", "v", "w"]


def test_html_totals_and_headings_are_not_records():
    result = convert(f"<table>{HEAD}<tfoot><tr><td>9<td>All</tfoot><tbody>{BODY}</table>")
    assert result.values == TWO and result.notes.warnings
    assert "read.footer" in error(f"<table>{HEAD}{BODY}<tr><td>Total<td></table>")
    texts = {"id": "string", "v": "string"}
    assert "read.skip" in error(f"<table>{HEAD}<tr><td colspan=2>North\n{BODY}</table>", texts)


def test_several_html_tables():
    assert "read.sheet" in error(TABLE * 2)
    assert rows(TABLE * 2, read={"sheet": "*"}) == TWO * 2
    assert rows(f"<table>{HEAD}</table>{TABLE}", read={"sheet": 2}) == TWO
    assert "table 2" in error(f"{TABLE}<table>{BODY}</table>")


def test_page_without_the_table_is_named_as_html():
    for page in ("<!DOCTYPE html><h1>502</h1>", "<html><table><tr><td>User<td><input></table></html>"):
        assert "HTML" in error(page) and "login" in error(page)


def test_html_declares_its_encoding():
    page = f'<html><meta charset="windows-1251"><table>{HEAD}<tr><td>1<td>да</table></html>'
    assert rows(page.encode("cp1251")) == [(1, "да")]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ('<span style="color:red; DISPLAY: none"><span>00</span>03</span>3', "3"),
        ("<b hidden>9</b>3<img hidden>4", "34"),
        ("<p hidden>9<p>3", "3"),
        ("3<i hidden>9", "3"),
        ("m<sup>2</sup> of H<sub>2</sub>O 5", "m² of H₂O 5"),
        ('="0012"', "0012"),
        ('="a"&amp;"b"', '="a"&"b"'),
    ],
)
def test_html_cell_gives_its_value(cell, value):
    assert rows(f"<table>{HEAD}<tr><td>1<td>{cell}<tr><td>2<td>b</table>") == [(1, value), (2, "b")]


def test_text_that_excel_hides_as_overflow_is_kept():
    head = "<html><meta name=ProgId content=Excel.Sheet>"
    assert rows(f"{head}<table>{HEAD}<tr><td>1<td>lo<span style='display:none'>ng</span></table>") == [(1, "long")]


@pytest.mark.parametrize("cell", ["10<sup>1</sup>", "<sup>1</sup>10", "10 <sub>123</sub>", "<sup>1</sup>"])
@pytest.mark.parametrize("kind", ["int", "float", "decimal(9,2)"])
def test_raised_digits_never_join_a_number(cell, kind):
    assert error(f"<table>{HEAD}<tr><td>{cell}<td>a</table>", {"id": kind, "v": "string"})


def test_raised_digit_in_a_header_matches_a_plain_one():
    assert rows("<table><tr><th>id<th>m<sup>2</sup><tr><td>1<td>5</table>", {"id": "int", "m2": "int"}) == [(1, 5)]


@pytest.mark.parametrize("head", [f"<thead>{HEAD}<tr><td>0<td>Label</thead>", f"{HEAD}<tr><th>0<th>Label"])
def test_further_header_row_is_no_record(head):
    result = convert(f"<table>{head}{BODY}</table>")
    assert result.values == TWO and "Label" in result.notes.warnings[0]
    assert len(rows(f"<table>{head}{BODY}</table>", read={"footer": ""})) == 3


def test_table_that_is_all_headings_keeps_its_records():
    assert rows(TABLE.replace("td>", "th>")) == rows(f"<table><thead>{HEAD}{BODY}</table>") == TWO


def test_html_table_that_goes_on_without_a_header():
    page = f"{TABLE}<table><tr><td>7<td>c</table><table><tr><td>Home<td>Contact</table>"
    assert 'read.sheet = "*"' in error(page)
    assert rows(page, read={"sheet": "*"}) == [*TWO, (7, "c")]
    first = convert(page, read={"sheet": 1})
    assert first.values == TWO and "table 2" in first.notes.warnings[0]
    assert "total" in error(f"{TABLE}<table><tr><td>7<td>c<tr><td>10<td>Total</table>", read={"sheet": "*"})


def test_xml_siblings_that_lack_a_field_are_not_lost_in_silence():
    text = '<r><Buy id="1" v="a"/><Buy id="2" v="b"/><Sell id="3"/></r>'
    refusal = error(text, {"id": "int", "v": {"type": "string", "optional": True}})
    assert "Sell" in refusal and "read.records" in refusal
    result = convert(text)
    assert result.values == TWO and "Sell" in result.notes.warnings[0]


def test_named_fields_of_mysqldump_are_columns(tmp_path):
    table = (
        '<table_data name="t"><row><field name="id">1</field><field name="v">a</field></row>'
        '<row><field name="id">2</field><field name="v" xsi:nil="true"/></row></table_data>'
    )
    dump = '<mysqldump xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><database>{}</database></mysqldump>'
    assert rows(dump.format(table)) == [(1, "a"), (2, None)]
    assert guessed(tmp_path, dump.format(table)) == ["id", "v"]
    assert "several tables" in error(dump.format(table * 2))
