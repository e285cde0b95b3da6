"""Reads a sheet whose XML is written plainly, as Excel and most libraries write it, in a quarter of openpyxl's time.

At anything else it raises `NotPlain`, and openpyxl takes over. Importing this needs the extra `excel`.

calamine is three times as quick again, but it reads a code that is shown as 00123 as 123, and gives an error cell or a
formula without its result as an empty one. Finding those means reading this XML anyway.
"""

import codecs
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import IO, Any
from xml.sax.saxutils import unescape

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils import column_index_from_string
from openpyxl.utils.datetime import from_excel
from openpyxl.xml.constants import SHEET_MAIN_NS
from openpyxl.xml.functions import fromstring

from appendload.formats import limits
from appendload.formats.workbook.cell_values import error_cell, pads_with_zeros, shown_with_zeros
from appendload.formats.workbook.xlsx_package import text_cell

_BLOCK = 1 << 16
_HEAD = re.compile(
    r"""(<\?xml version=["']1\.0["']( encoding=["'](UTF|utf)-8["'])?( standalone=["']yes["'])?\?>)?\s*"""
    rf'<worksheet [^<>]*xmlns="{SHEET_MAIN_NS}"[^<>]*>(\s*<[a-zA-Z/][^<>]*>)*?\s*<sheetData>'
)
_PART = re.compile(
    r'<c r="([A-Z]{1,3})[0-9]+"((?: s="[0-9]+")?(?: t="[a-zA-Z]+")?)'
    r'(?:>(?:<f(?: \w+="[\w:]*")*(?: ?/>|>[^<]*</f>))?'
    r'(?:<v>([^<]*)</v>|<is><t(?: xml:space="preserve")?>([^<]*)</t></is>)?</c>| ?/>)'
    r'|<row r="([0-9]{1,7})"(?: (?!xmlns)[\w:]+="[^<>"&]*")* ?(/?)>'
    r"|(</row>|\S)"
)
_NOT_IN_XML = bytes([*range(9), *range(11, 32)])  # And the carriage return, which XML would change.
_OTHER_ENTITY = re.compile("&(?!amp;|lt;|gt;|quot;|apos;)")


class NotPlain(Exception):
    pass


def plain_rows(worksheet: Any) -> Iterator[list[Any]]:
    """The values that openpyxl would give, up to the row at which `NotPlain` is raised."""
    try:
        with worksheet._get_source() as source:
            yield from _rows(_blocks(source), cache(partial(_reader_for, worksheet)))
    except (ValueError, IndexError, OverflowError, SyntaxError):
        raise NotPlain from None


def _blocks(source: IO[bytes]) -> Iterator[str]:
    """The XML of the rows, in blocks that end between rows."""
    decoder = codecs.getincrementaldecoder("utf-8-sig")()
    text = decoder.decode(source.read(_BLOCK))
    if not (head := _HEAD.match(text)):
        raise NotPlain
    text = text[head.end() :]
    while (end := text.find("</sheetData>")) < 0:
        rows, row_end, text = text.rpartition("</row>")
        yield rows + row_end
        if len(text) > limits.RECORD_BYTES or not (block := source.read(max(_BLOCK, len(text)))):
            raise NotPlain
        text += decoder.decode(block)
    yield text[:end]
    tail = text[end:] + decoder.decode(source.read(limits.RECORD_BYTES))
    if "row " in tail:
        raise NotPlain
    fromstring((head[0] + tail).encode())  # It raises if the rest is cut off or damaged.


def _rows(blocks: Iterator[str], reader_for: Callable[[str], Callable[[str], Any]]) -> Iterator[list[Any]]:
    count, is_open, row = 0, False, list[Any]()
    for block in blocks:
        encoded, has_entities = block.encode(), "&" in block
        if len(encoded.translate(None, _NOT_IN_XML)) < len(encoded) or (has_entities and _OTHER_ENTITY.search(block)):
            raise NotPlain
        for letters, attributes, text, inline, number, is_empty, other in _PART.findall(block):
            if letters and is_open:
                if skipped := column_index_from_string(letters) - 1 - len(row):
                    if skipped < 0:
                        raise NotPlain
                    row += [None] * skipped
                if attributes.endswith('inlineStr"'):
                    text = inline
                if has_entities and "&" in text:
                    text = unescape(text, {"&quot;": '"', "&apos;": "'"})
                row.append(reader_for(attributes)(text) if text else None)
            elif other == "</row>" and is_open:
                is_open = False
                yield row
            elif number and not is_open and int(number) > count:
                yield from ([] for _ in range(count + 1, int(number) + bool(is_empty)))
                count, is_open, row = int(number), not is_empty, []
            else:
                raise NotPlain
    if is_open:
        raise NotPlain


def _number(text: str) -> int | float:
    return float(text) if "." in text or "E" in text or "e" in text else int(text)


def _reader_for(worksheet: Any, attributes: str) -> Callable[[str], Any]:
    """What turns the text of a cell with this style and type into its value."""
    found, workbook = dict(re.findall(r'(\w)="(\w+)"', attributes)), worksheet.parent
    style, kind, strings = int(found.get("s", 0)), found.get("t", "n"), worksheet._shared_strings
    if kind == "n" and style in workbook._date_formats:
        epoch, is_duration = workbook.epoch, style in workbook._timedelta_formats
        return lambda text: from_excel(_number(text), epoch, is_duration)
    if kind == "n":
        number_format = ReadOnlyCell(worksheet, 1, 1, None, style_id=style).number_format
        return (
            (lambda text: shown_with_zeros(_number(text), number_format)) if pads_with_zeros(number_format) else _number
        )
    readers: dict[str, Callable[[str], Any]] = {
        "s": lambda text: text_cell(strings[int(text)]),
        "str": text_cell,
        "inlineStr": text_cell,
        "b": lambda text: bool(int(text)),
        "e": error_cell,
    }
    if kind not in readers:
        raise NotPlain
    return readers[kind]
