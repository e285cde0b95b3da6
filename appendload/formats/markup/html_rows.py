"""Parses the tables of an HTML file into rows of text, with spans laid out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple

from appendload.formats import limits
from appendload.formats.faults import ASK_SUPPLIER, BadFile, Notes
from appendload.formats.text.splitter import FORMULA
from appendload.parallel import stop_if_asked

_SPACES = re.compile(r"[ \t\r\n\f]+")
_BREAK = "\0"  # Stands for a line break until white space has been collapsed. Text has no NUL.
_BLOCKS = frozenset(("p", "div", "li"))
_SECTIONS = frozenset(("thead", "tbody", "tfoot"))
_HEADER_CHARACTERS = 500
_FORMULA = re.compile(FORMULA)
_HIDING_STYLE = re.compile(r"(?<![-\w])(display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
_WITHOUT_END = frozenset(("area", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"))
_SMALL_DIGITS = {"sup": str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"), "sub": str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")}

Attributes = list[tuple[str, str | None]]


class HtmlRow(NamedTuple):
    table: int
    """Tables are numbered from 1, in the order in which they begin."""
    line: int
    cells: list[str]
    spanned: list[int]
    """The places that are empty because the cell to their left spans them."""
    is_footer: bool
    is_heading: bool
    """Whether its own cells are all <th>, or it is in a <thead>."""
    is_surely_heading: bool
    """Whether both are so."""


@dataclass
class _OpenTable:
    number: int
    line: int = 0
    cells: list[str] | None = None
    spanned: list[int] = field(default_factory=list)
    texts: list[str] | None = None
    size: int = 0
    spans: tuple[int, int] = (1, 1)
    from_above: dict[int, tuple[str, int]] = field(default_factory=dict)
    """For each place that a rowspan fills: the text, and the last row that gets it."""
    row_count: int = 0
    section: str = ""
    has_td: bool = False
    hiding_tag: str = ""
    hiding_depth: int = 0
    """How many elements of that tag are open, from the one that hides the cell's text."""
    small_digits: dict[int, int] | None = None
    """Set within a <sup> or <sub>, whose digits must not become part of a number."""

    def fill_from_above(self, cells: list[str]) -> None:
        while (above := self.from_above.get(len(cells))) and above[1] >= self.row_count:
            cells.append(above[0])
            self.size += len(above[0])


def _span(attributes: Attributes, name: str) -> int:
    found = re.match(r"\s*([0-9]{1,9})", dict(attributes).get(name) or "")
    return int(found[1]) if found else 1


def _is_hidden(attributes: Attributes) -> bool:
    return any(name == "hidden" or (name == "style" and _HIDING_STYLE.search(text or "")) for name, text in attributes)


def _past_limit(what: str, line: int) -> BadFile:
    return BadFile(f"the HTML has {what}, which is the limit. {ASK_SUPPLIER}.", line, code="limit")


class _Parser(HTMLParser):
    def __init__(self, wanted: frozenset[int]) -> None:
        super().__init__()
        self.rows: list[HtmlRow] = []
        self.tables: list[_OpenTable] = []
        self.is_page_open = False
        self._wanted, self._count, self._is_code = wanted, 0, False
        self._is_from_excel = False  # Excel hides the part of a value that does not fit its column's width.

    def handle_starttag(self, tag: str, attrs: Attributes) -> None:
        if tag == "table":
            self._start_table()
        elif tag in ("script", "style"):
            self._is_code = True
        elif not self.tables:
            self.is_page_open |= tag == "html"
            self._is_from_excel |= tag == "meta" and ("content", "Excel.Sheet") in attrs
        elif tag in ("td", "th"):
            table = self.tables[-1]
            self._end_cell(table)
            if table.cells is None:
                self._start_row(table)
            table.texts, table.hiding_depth, table.small_digits = [], 0, None
            table.has_td |= tag == "td"
            table.spans = (_span(attrs, "colspan") or 1, _span(attrs, "rowspan") or 1 << 62) if attrs else (1, 1)
        elif tag == "tr":
            self._end_row(self.tables[-1])
            self._start_row(self.tables[-1])
        elif tag in _SECTIONS:
            self._end_section(self.tables[-1])
            self.tables[-1].section = tag
        else:
            self._start_in_cell(self.tables[-1], tag, attrs)

    def _start_in_cell(self, table: _OpenTable, tag: str, attributes: Attributes) -> None:
        if table.hiding_depth and tag == table.hiding_tag:
            # A paragraph or an item ends the one before.
            table.hiding_depth += -1 if tag in ("p", "li") else 1
        if not table.hiding_depth and _is_hidden(attributes) and not self._is_from_excel:
            if tag not in _WITHOUT_END:
                table.hiding_tag, table.hiding_depth = tag, 1
        elif tag in _SMALL_DIGITS:
            table.small_digits = _SMALL_DIGITS[tag]
        elif tag == "br":
            self.handle_data(_BREAK)
        elif tag in _BLOCKS:
            self._new_line()

    def _end_in_cell(self, table: _OpenTable, tag: str) -> None:
        if tag in _SMALL_DIGITS:
            table.small_digits = None
        elif tag in _BLOCKS:
            self._new_line()
        if table.hiding_depth and tag == table.hiding_tag:
            table.hiding_depth -= 1

    def handle_endtag(self, tag: str) -> None:
        if tag in ("script", "style"):
            self._is_code = False
        elif tag in ("html", "body"):
            self.is_page_open = False
            while self.tables and not self.tables[-1].texts:  # A cell may hold a whole pasted page.
                self._end_row(self.tables.pop())
        elif not self.tables:
            return
        elif tag in ("td", "th"):
            self._end_cell(self.tables[-1])
        elif tag == "tr":
            self._end_row(self.tables[-1])
        elif tag in _SECTIONS:
            self._end_section(self.tables[-1])
        elif tag == "table":
            self._end_row(self.tables.pop())
        else:
            self._end_in_cell(self.tables[-1], tag)

    def handle_data(self, data: str) -> None:
        if self._is_code:
            return
        for table in reversed(self.tables):
            if table.hiding_depth:
                return
            if table.small_digits:
                data = data.translate(table.small_digits)
            # A cell has the text of the tables in it. In a table that only lays out the page, a little is enough.
            if table.texts is not None and (
                table is self.tables[-1] or table.size < _HEADER_CHARACTERS or table.number in self._wanted
            ):
                table.texts.append(data)
                table.size += len(data)
                if table.size > limits.RECORD_BYTES:
                    raise _past_limit(f"a row of more than {limits.RECORD_BYTES >> 20} MB", table.line)

    def _new_line(self) -> None:
        last = next((text for text in reversed(self.tables[-1].texts or ()) if not text.isspace()), _BREAK)
        if last != _BREAK:
            self.handle_data(_BREAK)

    def _start_table(self) -> None:
        self._count += 1
        if len(self.tables) >= limits.MARKUP_DEPTH:
            raise _past_limit(f"tables nested more than {limits.MARKUP_DEPTH} deep", self.getpos()[0])
        if self._count > limits.HTML_TABLES:
            raise _past_limit(f"more than {limits.HTML_TABLES:,} tables", self.getpos()[0])
        self.handle_data(" ")
        self.tables.append(_OpenTable(self._count))

    def _start_row(self, table: _OpenTable) -> None:
        table.line, table.cells, table.spanned, table.size = self.getpos()[0], [], [], 0
        table.row_count, table.has_td = table.row_count + 1, False

    def _end_cell(self, table: _OpenTable) -> None:
        if table.texts is None or table.cells is None:
            return
        text, cells, (columns, rows) = _SPACES.sub(" ", "".join(table.texts)), table.cells, table.spans
        text = "\n".join(map(str.strip, text.split(_BREAK))).strip() if _BREAK in text else text.strip()
        if text.startswith('="') and _FORMULA.fullmatch(text):
            text = text[2:-1].replace('""', '"')
        table.texts, table.hiding_depth, table.small_digits = None, 0, None
        if table.from_above:
            table.fill_from_above(cells)
        first = len(cells)
        if first + columns > limits.COLUMNS:
            raise _past_limit(f"more than {limits.COLUMNS:,} columns", table.line)
        cells.append(text)
        if columns > 1:
            cells += [""] * (columns - 1)
            table.spanned += range(first + 1, len(cells))
        if rows > 1:
            table.from_above |= {at: (cells[at], table.row_count + rows - 1) for at in range(first, len(cells))}
        if len(self.tables) > 1:
            self.handle_data(" ")

    def _end_row(self, table: _OpenTable) -> None:
        self._end_cell(table)
        if (cells := table.cells) is None:
            return
        if cells and table.from_above:
            table.from_above = {at: above for at, above in table.from_above.items() if above[1] >= table.row_count}
            while len(cells) <= max(table.from_above, default=-1):
                cells.append(table.from_above.get(len(cells), ("", 0))[0])
                table.size += len(cells[-1])
        if table.size > limits.RECORD_BYTES:
            raise _past_limit(f"a row of more than {limits.RECORD_BYTES >> 20} MB", table.line)
        if len(table.spanned) == len(cells) - 1:  # One cell across the table is a title or a remark, not a record.
            cells, table.spanned = cells[:1], []
        if not self._wanted or table.number in self._wanted:
            is_footer, signs = table.section == "tfoot", (table.section == "thead", not table.has_td)
            self.rows.append(HtmlRow(table.number, table.line, cells, table.spanned, is_footer, any(signs), all(signs)))
        table.cells = None

    def _end_section(self, table: _OpenTable) -> None:
        self._end_row(table)
        table.from_above, table.section = {}, ""


def html_rows(path: Path, notes: Notes, wanted: frozenset[int] = frozenset()) -> Iterator[HtmlRow]:
    """The rows of the `wanted` tables, or of all. Raises `BadFile` at the end if the file is cut off."""
    parser = _Parser(wanted)
    with path.open(encoding="utf-8-sig") as file:
        # Spans make many cells of few bytes, so blocks are small. An unfinished tag is parsed again each time.
        while block := file.read(max(1 << 13, len(parser.rawdata))):
            stop_if_asked()
            try:
                parser.feed(block)
            except (AssertionError, ValueError) as error:
                raise BadFile(f"the HTML is broken ({str(error)[:80]}). {ASK_SUPPLIER}.", parser.getpos()[0]) from None
            if len(parser.rawdata) > limits.RECORD_BYTES:
                raise _past_limit(f"a tag or text of more than {limits.RECORD_BYTES >> 20} MB", parser.getpos()[0])
            yield from parser.rows
            parser.rows.clear()
    if parser.tables or parser.rawdata.startswith("<"):
        inside = "table" if parser.tables else "tag"
        raise BadFile(f"the HTML is cut off: it ends inside a {inside}. {ASK_SUPPLIER}.", parser.getpos()[0])
    if parser.is_page_open:
        notes.warn("the HTML has no </html>, so it may be cut off after its last table.")
