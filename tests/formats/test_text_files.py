"""Delimited text as suppliers send it."""

import pytest
from support.reading import convert, error, rows

from appendload.formats import limits

CLEAN = "id,v\n1,é\n2,b\n"
ORDINARY = {
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "tabs": CLEAN.replace(",", "\t"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": "Report, daily\n\n" + CLEAN,
    "blank rows": "id,v\n\n1,é\n,\n2,b\n\n",
    "trailing delimiters": "id,v\n1,é,\n2,b,\n",
    "reordered": "v|id\né|1\nb|2\n",
    "spelled otherwise": ' "I.D." , V\n1,é\n 2 ,\u00a0b\n',
    "footer": CLEAN + "\nGenerated on 5 May\n",
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_file_gives_the_rows_of_a_clean_one(kind):
    assert rows(ORDINARY[kind]) == [(1, "é"), (2, "b")]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be"])
def test_text_that_is_not_utf8_waits_for_its_encoding(encoding):
    refused = convert(CLEAN.encode(encoding))
    assert refused.refusal["code"] == "encoding" and "read.encoding" in refused.error
    for declared in (encoding, ["utf-8", encoding]):
        assert rows(CLEAN.encode(encoding), read={"encoding": declared}) == [(1, "é"), (2, "b")]
    assert "line 3" in error("id,v\n1,é\n".encode() + b"2,\xe9\n")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('id,v\n1,a\n2,"b\n' + "".join(f"{n},c\n" for n in range(3, 5000)), "a cell that opens with a quote"),
        ('id,v\n1,"a\n2,b\n3,"c\n', "never closed"),
        ("id,v,v\n1,a,b\n", "more than once"),
        ("id,w\n1,a\n", "lacks the column v"),
        ("id,v\n1,a\n2,b,c\n", "line 3"),
        ("id,v\n1,a\n2\n", "short_rows"),
        ("id,v\n1,a\0\n", "NUL"),
    ],
    ids=range(7),
)
def test_broken_text_fails_and_says_why(text, said):
    assert said in error(text)


def test_stray_quotes_that_make_valid_csv_fail_the_file():
    text = 'id,v\n1,"a\n2,b"\n'
    assert "stray quotes" in error(text, max_bad_rows=5)
    assert rows(text, read={"quote": ""}) == [(1, '"a'), (2, 'b"')]
    assert rows(text, read={"multiline": True}) == [(1, "a\n2,b")]
    assert len(rows('id,v\n1,"Flat 2\nMill Road, Leeds"\n2,"1 Mill Road,\nLeeds"\n')) == 2


@pytest.mark.parametrize("bad", ['2,""Bold Words"   "', '2,"never closed', '"2"x,b', '2,"Pipe 3" long"'])
@pytest.mark.parametrize("good", ["{},a", '"{}","a"'])
def test_a_badly_quoted_cell_costs_its_row(bad, good):
    lines = ["id,v", good.format(1), bad, good.format(3), bad, *map(good.format, range(5, 9))]
    result = convert("\n".join(lines) + "\n", max_bad_rows=2)
    assert (result.lines, [line for line, _ in result.reasons]) == ([2, 4, 6, 7, 8, 9], [3, 5])


def test_a_bad_quote_fails_the_file_where_the_rows_around_it_are_not_certain():
    for text in ('id,v\n1,a\n2,"cut of', 'id,v\n1,"He said "no"\nand left"\n2,b\n'):
        assert convert(text, max_bad_rows=5).refusal["code"] == "dialect"


def test_values_that_would_change_are_refused():
    assert "spreadsheet has rounded" in error("id,v\n1,4.00638E+12\n", key=["v"])
    money = {"id": "int", "v": "decimal(9,2)"}
    assert "not a number" in error("id,v\n1,$1.20\n2,50¢\n", money)
    assert "mixes currencies" in error("id,v\n1,$1.20\n2,€2.00\n", money)
    assert "could be" in error("id,v\n1,1.500\n", {"id": "int", "v": "float"})


def test_an_optional_column_that_may_have_been_renamed_fails_the_file():
    columns, text = {"id": "int", "v": {"type": "string", "optional": True}}, "id,w\n1,a\n"
    assert 'columns.v.aliases = ["w"]' in error(text, columns)
    assert rows(text, columns, extra_columns="ignore") == rows("id\n1\n", columns) == [(1, None)]


def test_an_empty_document_is_not_an_empty_list():
    assert "it is empty" in error("", name="a.json")
    assert rows("[]", name="a.json") == rows("", name="a.jsonl") == []


def test_header_alone_is_no_rows_even_without_a_line_end():
    assert rows("id,v") == []


def test_last_line_end_can_be_required():
    assert "require_final_newline" in error("id,v\n1,a", read={"require_final_newline": True})


def test_quoted_line_break_survives_every_block_boundary(monkeypatch):
    monkeypatch.setattr("appendload.formats.text.blocks._MIN_LAST_BLOCK_BYTES", 0)
    for size in range(5, 25):
        monkeypatch.setattr(limits, "BLOCK_BYTES", size)
        result = convert("id,v\r\n" + '1,"a\r\nb"\r\n' * 6)
        assert (result.values, result.lines) == ([(1, "a\r\nb")] * 6, [2, 4, 6, 8, 10, 12])


def test_total_is_left_out_when_plain_and_refused_when_it_could_be_data():
    assert rows("id,n\n1,5\n2,6\nTotal,11\n", {"id": "int", "n": "int"}) == [(1, 5), (2, 6)]
    columns, text = {"name": "string", "n": "int"}, "name,n\nShell,5\nTotal,7\n"
    assert "read.footer" in error(text, columns)
    assert [len(rows(text, columns, read={"footer": footer})) for footer in ("", "^Total")] == [2, 1]


def test_read_settings_settle_what_detection_cannot():
    assert rows("1,a\n", read={"header": False}) == [(1, "a")]
    assert rows("id,v\n1\n", read={"short_rows": "pad"}) == [(1, None)]
    assert rows('id~v\n1~"a\n', read={"delimiter": "~", "quote": ""}) == [(1, '"a')]


def test_limits_on_line_length_and_columns(monkeypatch):
    assert "5,000 columns" in error("id,v" + ",x" * 5000 + "\n")
    assert "16 MB" in error("id,v\n1," + "x" * (17 << 20))


def test_what_was_detected_is_recorded_with_the_load(site):
    site.feed(columns='id = "int"\nv = "float"')
    site.put("a.txt", "ID;v\n1;1,25\n".encode("utf-16"))
    site.run()
    detected = site.entries("load")[0]["detected"]
    assert (detected["encoding"], detected["delimiter"], detected["decimal"]) == ("utf-16", ";", {"v": ","})


@pytest.mark.parametrize("delimiter", ["|#", "|@", "~#", ";#", "|$", "#|"])
def test_mark_beside_the_delimiter_of_two_columns_is_not_left_in_the_cells(delimiter):
    text, columns = "id,v\n1,x\n2,y\n".replace(",", delimiter), {"id": "string", "v": "string"}
    assert "read.delimiter" in error(text, columns)
    assert rows(text, columns, read={"delimiter": delimiter}) == [("1", "x"), ("2", "y")]


def test_mark_that_belongs_to_the_column_is_no_delimiter():
    assert rows("id,#v\n1,#x\n", {"id": "int", "v": {"type": "string", "aliases": ["#v"]}}) == [(1, "#x")]
    assert rows("id,$v\n1,$5\n", {"id": "int", "v": "int"}) == [(1, 5)]


def test_nul_in_valid_utf8_is_named_as_the_cause():
    assert "has a NUL" in error("id,v\n1,Café\0 x\n")


@pytest.mark.parametrize("end", ["", "\f\n"])
def test_page_break_takes_no_place_in_fixed_width_text(end):
    assert rows(f"\fidv\n 1a\n\f 2b\n{end}", read={"widths": [2, 1]}) == [(1, "a"), (2, "b")]
