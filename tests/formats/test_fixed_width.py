"""Fixed-width text, by `read.widths`."""

import random
from unittest.mock import patch

import pytest
from support.reading import convert, error, rows

from appendload.formats import limits

HEADED = {"widths": [3, 4]}
BARE = {**HEADED, "header": False}
NUMBERS = {"id": "int", "n": "int"}


def test_widths_count_characters_and_nothing_is_quoted():
    assert rows('001é,"x\n002日本  \n', read=BARE) == [(1, 'é,"x'), (2, "日本")]
    assert rows("Report\n\nv  id  \na  1   \n\nb  2\n", read=HEADED) == [(1, "a"), (2, "b")]
    assert rows("[a]1\n{b}2\n", {"v": "string", "id": "int"}, read=BARE) == [("[a]", 1), ("{b}", 2)]


def test_short_and_long_lines_are_rejected_with_their_numbers():
    result = convert("001a   \n002\n003abcde\n004b        \n005c\n", read=BARE, max_bad_rows=2)
    assert result.values == [(1, "a"), (4, "b"), (5, "c")]
    assert [line for line, reason in result.reasons if "read.widths adds up to 7" in reason] == [2, 3]
    assert rows("001a   \n002\n003b\n", read={**BARE, "short_rows": "pad"}) == [(1, "a"), (2, None), (3, "b")]


def test_line_cut_inside_a_right_aligned_number_is_rejected():
    assert "line 3" in error("001  10\n0021234\n003 12", NUMBERS, read=BARE)


def test_footer_ends_the_data():
    assert rows("001a   \n002b   \nTRL0000002\n", read={**BARE, "footer": "^TRL"}) == [(1, "a"), (2, "b")]


def test_skip_and_control_work_on_whole_lines():
    read, control = {**BARE, "skip": "^-", "footer": "^TRL"}, {"rows": "^TRL([0-9]+)"}
    assert rows("001a   \n- a page break -\n002b   \nTRL00002\n", read=read, control=control) == [(1, "a"), (2, "b")]
    assert "control" in error("001a   \nTRL00002\n", read=read, control=control)


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("001a   \n002b   \n", {"header": False}),
        ("001a   \n002b   \n", {"header": False, "short_rows": "pad"}),
        ("IDV   \n01a, b\n02c   \n", {}),
        ("id  v\n1   New York\n2   Leeds\n", {}),
        ("001a   \n", {"header": False, "widths": [3, 2, 2]}),
        ("id v   w\n001a   b\n", HEADED),
        ("01  a,b,c\n02  d,e,f\n", {"header": False}),
    ],
    ids=range(7),
)
def test_missing_or_wrong_widths_are_named(text, read):
    assert "read.widths" in error(text, read=read)


@pytest.mark.parametrize("seed", range(12))
def test_random_table_comes_back_exactly_wherever_blocks_are_cut(seed):
    draw = random.Random(seed)
    widths, has_header, trims = [4, draw.randint(3, 8), draw.randint(3, 8)], draw.random() < 0.5, draw.random() < 0.5
    marks = "ab ,\"'\\|" + draw.choice(["", "é日😀"])

    def text(width):
        return ("x" + "".join(draw.choices(marks, k=draw.randrange(width)))).strip()

    table = [(number, draw.choice([text(widths[1]), None]), text(widths[2])) for number in range(draw.randint(1, 25))]
    lines = [
        "".join(str("" if cell is None else cell).ljust(width) for cell, width in zip(row, widths, strict=True))
        for row in [("id", "v", "w")] * has_header + table
    ]
    end = draw.choice(["\n", "\r\n", "\r"])
    content = end.join(line.rstrip() if trims else line for line in lines) + draw.choice([end, ""])
    with (
        patch.object(limits, "BLOCK_BYTES", draw.choice([7, 50, 1 << 20])),
        patch("appendload.formats.text.blocks._MIN_LAST_BLOCK_BYTES", 0),
    ):
        result = convert(
            content.encode(draw.choice(["utf-8", "utf-16"])),
            {"id": "int", "v": "string", "w": "string"},
            read={"widths": widths, "header": has_header},
        )
    assert (result.error, result.values) == (None, table)
    assert result.lines == [number + 1 + has_header for number in range(len(table))]
