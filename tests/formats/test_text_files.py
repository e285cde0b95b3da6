"""Delimited text as suppliers send it."""

import pytest
from support.reading import convert, error, rows

from appendload.formats import limits

CLEAN = "id,v\n1,é\n2,b\n"
ORDINARY = {
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-le"),
    "big-endian": CLEAN.encode("utf-16-be"),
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


def test_cp1252_warns_and_a_declared_encoding_does_not():
    guessed = convert(CLEAN.encode("cp1252"))
    assert guessed.values[0] == (1, "é") and "cp1252" in guessed.notes.warnings[0]
    declared = convert("id,v\n1,я\n".encode("cp1251"), read={"encoding": ["utf-8", "cp1251"]})
    assert (declared.values, declared.notes.warnings) == ([(1, "я")], [])
    assert "mixes encodings" in error("id,v\n1,é\n".encode() + b"2,\xe9\n")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('id,v\n1,a\n2,"b\n' + "".join(f"{n},c\n" for n in range(3, 5000)), "line 3: a cell that opens with a quote"),
        ('id,v\n1,"a\n2,b\n3,"c\n', "more text after its closing quote"),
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


def test_stray_quotes_that_make_valid_csv_get_a_warning():
    assert "stray quotes" in convert('id,v\n1,"a\n2,b"\n').notes.warnings[0]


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
    assert rows("id,n\n1,5\nTotal,5\n", {"id": "int", "n": "int"}) == [(1, 5)]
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
    assert "is NUL" in error("id,v\n1,Café\0 x\n")


@pytest.mark.parametrize("end", ["", "\f\n"])
def test_page_break_takes_no_place_in_fixed_width_text(end):
    assert rows(f"\fidv\n 1a\n\f 2b\n{end}", read={"widths": [2, 1]}) == [(1, "a"), (2, "b")]
