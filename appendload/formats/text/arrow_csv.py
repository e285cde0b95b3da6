"""Splits a block of delimited text into columns with pyarrow, where that gives the same cells as `Dialect.rows`."""

import codecs
import re

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from appendload.formats.cells import as_array, bytes_of, trimmed
from appendload.formats.text.blocks import Block
from appendload.formats.text.dialect import Dialect


def split_columns(block: Block, dialect: Dialect, width: int) -> list[pa.Array] | None:
    """The block's cells, without their quotes. None if some row has another width, or needs `Dialect.rows`."""
    text, delimiter, stand_in = block.text, dialect.delimiter.encode(), dialect.delimiter_byte
    # pyarrow drops a byte-order mark at the start of a block, which would make a block boundary matter.
    if not block.strict or dialect.aligned or text.startswith(codecs.BOM_UTF8):
        return None
    if dialect.escape and (escape := dialect.escape.encode()) in text:
        marks = re.escape(delimiter[:1] + dialect.quote.encode())
        if re.search(rb"%s[%s\r\n]" % (re.escape(escape), marks), text.replace(escape * 2, b"__")):
            return None
    if stand_in != delimiter:
        if stand_in in text:
            return None
        text = text.replace(delimiter, stand_in)
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(
                column_names=[str(place) for place in range(width)], use_threads=False, block_size=len(text) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=stand_in.decode(),
                quote_char=dialect.quote or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(
                default_column_type=pa.string(), null_values=[""], strings_can_be_null=True, check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = [as_array(column) for column in table.columns]
    if stand_in != delimiter and dialect.quote and dialect.quote.encode() in text:
        return [pc.replace_substring(column, stand_in.decode(), dialect.delimiter) for column in columns]
    return columns


def values_of(columns: list[pa.Array], block: Block, dialect: Dialect) -> list[pa.Array]:
    """The columns trimmed, and with escapes, `="02134"` and a lone NUL resolved."""
    marks = [mark for mark in (dialect.escape, "\0") if mark and mark.encode() in block.text]
    has_formulas = bool(dialect.quote) and b"=" in block.text and b'"' in block.text
    if not marks and not has_formulas:
        return [trimmed(column, none_empty=True) for column in columns]
    return [_resolved(column, marks, has_formulas, dialect) for column in columns]


def _resolved(column: pa.Array, marks: list[str], has_formulas: bool, dialect: Dialect) -> pa.Array:
    text = bytes(bytes_of(column))
    marks, has_formulas = [mark for mark in marks if mark.encode() in text], has_formulas and b'"' in text
    if not marks and not has_formulas:
        return trimmed(column, none_empty=True)
    special = pa.repeat(False, len(column))
    for mark in marks:
        special = pc.or_(special, pc.match_substring(column, mark).fill_null(False))
    if has_formulas:
        starts = pc.starts_with(pc.utf8_ltrim_whitespace(column), '="').fill_null(False)
        if starts.true_count:
            simple = pc.and_(pc.and_not(starts, special), pc.equal(pc.count_substring(column, '"'), 2))
            simple = pc.and_(simple, pc.match_substring_regex(column, r'^="[^\r\n]*"$')).fill_null(False)
            column = pc.if_else(simple, pc.utf8_slice_codeunits(column, 2, -1), column)
            special = pc.or_(special, pc.and_not(starts, simple))
    if not special.true_count:
        return trimmed(column)
    distinct = column.filter(special).dictionary_encode()
    values = pa.array([dialect.splitter.value(cell) for cell in distinct.dictionary.to_pylist()], pa.string())
    return trimmed(pc.replace_with_mask(column, special, values.take(distinct.indices)))
