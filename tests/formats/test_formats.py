"""JSON, Parquet, workbooks and archives."""

import gzip
from decimal import Decimal
from typing import get_args

import pyarrow as pa
import pytest
from support.reading import convert, error, rows
from support.sample_files import COLUMNS, CSV, FILES, ROWS, parquet, xlsx, zipped

from appendload.config import Reading
from appendload.formats.registry import FORMATS


@pytest.mark.parametrize("kind", FILES)
def test_format_is_told_by_content(kind):
    assert rows(FILES[kind], COLUMNS, "misnamed.csv") == ROWS


@pytest.mark.parametrize("kind", FILES)
def test_file_that_is_cut_off_fails(kind):
    whole = FILES[kind]
    for length in (len(whole) // 3, *([] if kind == "xls" else [len(whole) - 3])):  # An xls ends with padding.
        assert "Nothing was loaded" in error(whole[:length], COLUMNS)


def test_json_has_dotted_paths_and_exact_decimals():
    columns = {"id": "int", "n": {"type": "decimal(30,2)", "aliases": ["pay.sum"]}}
    text = '[{"id": 9007199254740993, "pay": {"sum": 12345678901234567890.12}}]'
    assert rows(text, columns) == [(9007199254740993, Decimal("12345678901234567890.12"))]


def test_json_record_that_is_no_object_is_one_bad_row():
    result = convert('{"id": 1, "v": "a"}\n7\n{"id": \n{"id": 1, "id": 2}\n{"id": 5}\n', max_bad_rows=3)
    assert (result.values, [line for line, _ in result.reasons]) == ([(1, "a"), (5, None)], [2, 3, 4])


def test_two_arrays_or_sheets_that_fit_need_a_setting():
    document = '{"a": [{"id": 1, "v": "a"}], "b": [{"id": 2, "v": "b"}]}'
    book = xlsx(a=[["id", "v"], [1, "a"]], b=[["id", "v"], [2, "b"]])
    for content, setting in ((document, "records"), (book, "sheet")):
        assert f"read.{setting}" in error(content)
        assert rows(content, read={setting: "b"}) == [(2, "b")]


def test_cell_that_a_spreadsheet_has_spoilt_is_a_bad_row():
    result = convert(xlsx(a=[["id", "v"], [1, "#REF!"], [1.234567890123456e17, "a"], [3, "=1+1"]]), max_bad_rows=3)
    assert (result.values, len(result.reasons)) == ([], 3)


def test_parquet_values_are_not_narrowed():
    result = convert(parquet(pa.table({"id": [1.0, 1.5], "v": [7, 8]})), max_bad_rows=1)
    assert (result.values, result.rejected_rows) == ([(1, "7")], 1)


def test_bad_row_in_a_zip_names_its_member():
    assert "a.zip member two.csv line 2" in error(zipped(**{"1.csv": "id,v\n", "two.csv": "id,v\nx,a\n"}), name="a.zip")


def test_limits_on_unpacking_and_depth():
    assert "max_unpacked_mb" in error(gzip.compress(b"id,v\n" + b"1,a\n" * 10**6), read={"max_unpacked_mb": 1})
    assert "100" in error('{"id": 1, "v": ' + "[" * 50_000 + "]" * 50_000 + "}")
    nested = CSV
    for _ in range(6):
        nested = gzip.compress(nested)
    assert "nested" in error(nested)


def test_config_allows_exactly_the_names_of_the_listed_formats():
    literal, _none = get_args(Reading.model_fields["format"].annotation)
    assert set(get_args(literal)) == {name for one in FORMATS for name in one.names}
