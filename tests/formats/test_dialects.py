"""Text is split into the cells that its writer meant, and text that only looks like a dialect is left alone."""

import random
from unittest.mock import patch

import pytest
from pydantic import ValidationError
from support.reading import convert, error, rows

from appendload.config import Reading
from appendload.formats import limits

TEXTS = {"a": "string", "b": "string", "c": "string"}
BACKSLASH = {"escape": "\\"}
SPLIT = {
    "formulas": ('id,v\n1,="02134"\n2,"=""0,1"""\n3,=""\n', ["02134", "0,1", None]),
    "formula with a delimiter": ('id,v\n="1",="a,"\n2,="b ""c"""\n', ["a,", 'b "c"']),
    "apostrophes": ("'id','v'\n'1','O''Neil'\n'2','a,\"b\"'\n", ["O'Neil", 'a,"b"']),
    "apostrophes on all text": ("id,v\n1,'a'\n2,'b'\n", ["a", "b"]),
    "apostrophes where needed": ("id,v\n1,a\n2,'b, c'\n3,'d'\n4,O'Neil\n", ["a", "b, c", "d", "O'Neil"]),
    "apostrophes around lines": ("id,v\n1,a\n2,'b\nc'\n", ["a", "b\nc"]),
    "two characters": ('id~|v\n1~|a~\n2~||b\n3~|"c~|d"\n', ["a~", "|b", "c~|d"]),
    "bars": ("id||v\n1||a|b\n2||\n", ["a|b", None]),
    "three characters": ("id|~|v\n1|~|~\n2|~|b\n", ["~", "b"]),
    "colons": ("id::v\n1::10:30\n", ["10:30"]),
    "no usual delimiter": ("id@@v\n1@@a@b\n", ["a@b"]),
    "quoted header": ('"id"~|"v"\n"1"~|"a"\n', ["a"]),
    "spaces": ('id v\n1 "a b"\n2 \n', ["a b", None]),
    "aligned": (" id   v\n  1   a\n  2   b  \n", ["a", "b"]),
    "lone NUL": ('id,v\n1,\0\n2,"\0"\n3,\0\n4,\0\n5,\0\n', [None] * 5),
}
UNCHANGED = [
    *("C:\\dir\\", "C:\\temp\\new", "\\\\server\\share", "a\\tb", "\\N"),
    *("'tis", "O'Neil", "'quoted'", "dogs'", "''", "'a' or 'b'"),
    *("=SUM(A1:A2)", '="a"&"b"', "=5", 'x="a"', '="a'),
    *("~a", "|a", "a~|b", "||", "#tag", "$5"),
]


@pytest.mark.parametrize("kind", SPLIT)
def test_dialect_needs_no_setting(kind):
    text, values = SPLIT[kind]
    result = convert(text)
    assert (result.error, result.values, result.notes.warnings) == (None, list(enumerate(values, 1)), [])


@pytest.mark.parametrize("value", UNCHANGED)
def test_text_that_only_looks_like_a_dialect_is_unchanged(value):
    for cell in (value, '"' + value.replace('"', '""') + '"'):
        assert rows(f"id,v\n1,{cell}\n2,plain\n3,{cell}\n") == [(1, value), (2, "plain"), (3, value)]


def test_marks_next_to_the_delimiter_stay_in_their_cells():
    assert rows("id,v\n1,#a\n2,#b\n") == [(1, "#a"), (2, "#b")]
    assert "read.delimiter" in error("id,#v\n1,#a\n2,#b\n")
    assert rows("id,#v\n1,#a\n2,#b\n", read={"delimiter": ","}) == [(1, "#a"), (2, "#b")]
    assert rows("id||v\n1|x|a\n2||b\n") == [(1, "a"), (2, "b")]
    assert rows("a,b,c\nx,'tis,dogs'\ny,z,w\n", TEXTS) == [("x", "'tis", "dogs'"), ("y", "z", "w")]
    assert rows("id,v\n1,'007'\n2,8\n3,'009'\n") == [(1, "'007'"), (2, "8"), (3, "'009'")]
    assert "read.delimiter" in error("1,~a\n2,~b\n", read={"header": False})
    assert rows("a|~|b\nc|~|d\n", TEXTS, read={"header": False}) == [("a", "~", "b"), ("c", "~", "d")]


def test_stray_apostrophes_around_a_bad_row_do_not_join_rows():
    assert rows("id,v\n1,'tis\n2,a,b\n3,dogs'\n", max_bad_rows=1) == [(1, "'tis"), (3, "dogs'")]


def test_dialects_without_a_header():
    for text in ("1~|a\n2~|b\n", "1||a\n2||b\n", "1|~|a\n2|~|b\n", "1,'a'\n2,'b'\n"):
        assert rows(text, read={"header": False}) == [(1, "a"), (2, "b")]
    assert "read.delimiter" in error("1 a\n2 b\n", read={"header": False})


def test_count_under_aligned_columns_is_not_a_row():
    assert rows("a  b  c\nx  y  1\nz  w  2\n\n(2 rows affected)\n", TEXTS) == [("x", "y", "1"), ("z", "w", "2")]


def test_what_may_be_misread_fails_the_file():
    assert "read.quote" in convert("a,b,c\n" + "x,'y',z\n" * 3, TEXTS).error
    assert "next to the delimiter" in convert("id||v\n1||a\n2|||b\n").error


@pytest.mark.parametrize("cell", ['"a\\"\nEND"', "a\\\nEND", '"a\nEND\\""'])
def test_footer_is_not_looked_for_inside_an_escaped_cell(cell):
    result = convert(f"id,v\n1,{cell}\n2,b\nEND\n", read={**BACKSLASH, "footer": "^END"})
    assert (result.error, result.lines) == (None, [2, 4])


def test_escapes():
    text = 'id,v\n1,"a \\"b\\""\n2,c\\,d\n3,\\N\n4,e\\tf\\\\n\n5,g\\\nh\n6,\\\\N\n7,C:\\dir\n'
    result = convert(text, read=BACKSLASH)
    assert [v for _, v in result.values] == ['a "b"', "c,d", None, "e\tf\\n", "g\nh", "\\N", "C:\\dir"]
    assert result.lines == [2, 3, 4, 5, 6, 8, 9]
    assert rows("id,v\n1,a?,b?n\n", read={"escape": "?"}) == [(1, "a,b?n")]
    assert rows("id\tv\n1\t\\N\n2\ta\\tb\n", read={"escape": ""}) == [(1, "\\N"), (2, "a\\tb")]
    assert rows("id,v\n1,\\N\n2,C:\\temp\n") == [(1, "\\N"), (2, "C:\\temp")]


@pytest.mark.parametrize(
    ("text", "setting"),
    [
        ('id,v\n1,"a \\"b\\" c"\n', "read.escape"),
        ('id,v\n1,"5\\""\n', "read.escape"),
        ("id,v\n1,a\\,b\n", "read.escape"),
        ("id,v\n1,a\\\nb\n2,c\n", "read.escape"),
        ("id\tv\n1\t\\N\n2\ta\\tb\n", "read.escape"),
        ("id,v\n" + "1,a\n" * 400 + "2,'b,c'\n", "read.quote"),
        ("id,v\n1,.\0.\n", "NUL"),
        ("id v\n1 a b\n2 c\n", "read.widths"),
        ("id!v\n1!a\n", "read.delimiter"),
        ('id,v\n1,a \\"b\\" c\n', "read.escape"),
        ("id|-v\n1|-a\n", "read.delimiter"),
        ("id,v\n1,'O'Neil'\n2,'b'\n", "read.quote"),
    ],
    ids=range(12),
)
def test_failure_names_the_setting(text, setting):
    assert setting in error(text)


@pytest.mark.parametrize(
    "read",
    [
        {"widths": [1], "delimiter": ","},
        {"widths": [1], "format": "json"},
        {"escape": "n"},
        {"escape": "|", "delimiter": "~|"},
        {"delimiter": '","'},
    ],
)
def test_settings_that_contradict_each_other_are_refused(read):
    with pytest.raises(ValidationError):
        Reading(**read)


def test_cells_of_several_lines_never_add_up_to_one_long_record(monkeypatch):
    monkeypatch.setattr("appendload.formats.text.blocks._MIN_LAST_BLOCK_BYTES", 0)
    monkeypatch.setattr(limits, "BLOCK_BYTES", 32)
    monkeypatch.setattr(limits, "RECORD_BYTES", 64)
    assert len(rows("id,v\n" + ('1,"a' + "\n" * 25 + 'b"\n') * 20)) == 20


def quoted(text, quote='"'):
    return quote + text.replace(quote, quote * 2) + quote


def escaped(text, marks):
    return "".join("\\" + mark if mark in marks + "\\" else mark for mark in text)


def when_needed(text, marks, quote='"'):
    return quoted(text, quote) if any(mark in text for mark in (*marks, quote, "\n")) else text


# The delimiter, the settings, how a text is written, and how null is.
WRITERS = {
    "formulas": (",", {}, lambda text: quoted("=" + quoted(text)) if "\n" not in text else quoted(text), '=""'),
    "bare formulas": (",", {}, lambda text: "=" + quoted(text) if "\n" not in text else quoted(text), ""),
    "apostrophes": (",", {}, lambda text: quoted(text, "'"), ""),
    "declared apostrophes": (";", {"quote": "'"}, lambda text: when_needed(text, ";", "'"), ""),
    "two characters": ("~|", {}, lambda text: when_needed(text, ["~|"]), ""),
    "bars": ("||", {}, lambda text: when_needed(text, ["||"]), ""),
    "three characters": ("|~|", {}, quoted, ""),
    "declared delimiter": (" <> ", {"delimiter": " <> "}, lambda text: when_needed(text, []), ""),
    "escaped quotes": (",", BACKSLASH, lambda text: '"' + escaped(text, '"') + '"', "\\N"),
    "mysql": (",", BACKSLASH, lambda text: escaped(text, ',"\n'), "\\N"),
    "postgresql": ("\t", BACKSLASH, lambda text: escaped(text, "").replace("\t", "\\t").replace("\n", "\\n"), "\\N"),
    "escapes and a long delimiter": ("~|", BACKSLASH, lambda text: escaped(text, "~|\n"), "\\N"),
    "spaces": (" ", {}, lambda text: when_needed(text, " "), '""'),
    "aligned": ("   ", {}, lambda text: when_needed(text, " "), '""'),
    "lone NUL": (",", {}, lambda text: when_needed(text, ","), "\0"),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_random_table_comes_back_exactly_wherever_blocks_are_cut(kind):
    delimiter, read, write, null = WRITERS[kind]
    for seed in range(4):
        draw = random.Random(seed)
        marks = draw.sample(["é", " ", ",", ";", "\t", '"', "\n", "|", "~", "'", "\\", "=", "n", "N"], 3 + 3 * seed)
        texts = ["x" + "".join(draw.choices(marks, k=draw.randint(0, 4))) + "z" for _ in range(20)]
        table = [(number, draw.choice([*texts, None]), draw.choice([*texts, None])) for number in range(12)]
        records = [["id", "v", "w"], *([str(n), *(write(text) if text else null for text in two)] for n, *two in table)]
        end = draw.choice(["\n", "\r\n"])
        written = [delimiter.join(record) + end for record in records]
        lines = [1 + "".join(written[:place]).count("\n") for place in range(1, len(written))]
        for size in (draw.randint(15, 60), 1 << 20):
            with (
                patch.object(limits, "BLOCK_BYTES", size),
                patch("appendload.formats.text.blocks._MIN_LAST_BLOCK_BYTES", 0),
            ):
                result = convert("".join(written), {"id": "int", "v": "string", "w": "string"}, read=read)
            assert (result.error, result.values, result.lines) == (None, table, lines), (seed, size, written)


@pytest.mark.parametrize("delimiter", ["¦", "|¦", "§§"])
def test_a_delimiter_beyond_ascii(delimiter):
    text = 'id,v\n1,é\n2,"a,b"\n'.replace(",", delimiter)
    assert rows(text, read={"delimiter": delimiter}) == [(1, "é"), (2, f"a{delimiter}b")]
    assert "read.delimiter" in error(text.replace('"', ""))
