"""Reads the table of an HTML file that has the declared columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from pathlib import Path

from appendload.formats import limits
from appendload.formats.cells import Cells
from appendload.formats.faults import ASK_SUPPLIER, BadFile, Notes
from appendload.formats.file_format import Format, PlainFile
from appendload.formats.header import Headers
from appendload.formats.markup.detect import looks_like_html
from appendload.formats.markup.html_rows import HtmlRow, html_rows
from appendload.formats.rows.grid_rows import Grid, Row, filled_width, row_batches
from appendload.formats.rows.table_reader import TableReader
from appendload.formats.workbook.grand_total import refusing_grand_total
from appendload.formats.workbook.sheet_shape import TableShape
from appendload.refusal import Fix
from appendload.text import counted, shown, some

_SAMPLE_ROWS = 10


@dataclass(slots=True)
class _Table:
    """What a first pass finds out about one table."""

    number: int
    rows: int = 0
    width: int = 0
    score: int = -1
    header_place: int = 0
    """The index of the row that is most like a header."""
    spanned_with_data: set[int] = field(default_factory=set)
    """The places under a spanning header that some row fills."""
    spanned: tuple[int, ...] = ()
    start: int = 0
    end: int = 0
    """The places of its first and last row among the rows of all tables."""
    starts_with_heading: bool = False
    goes_on_with: int | None = None
    """The table whose header it is read by, if it has none of its own."""


def _survey(path: Path, score: Callable[[HtmlRow], int], notes: Notes) -> list[_Table]:
    tables: dict[int, _Table] = {}
    for place, row in enumerate(html_rows(path, notes)):
        if (table := tables.get(row.table)) is None:
            is_heading = row.is_heading and len(row.cells) > 1
            table = tables[row.table] = _Table(row.table, start=place, starts_with_heading=is_heading)
        table.end = place
        if table.rows < limits.LINES_ABOVE_HEADER and not row.is_footer:
            points = score(row)
            # A header of two rows has its finer names in the second.
            is_finer = points == table.score > 0 and table.spanned and table.header_place == table.rows - 1
            if points > table.score or (is_finer and row.is_heading):
                table.score, table.header_place, table.spanned = points, table.rows, tuple(row.spanned[:50])
                table.spanned_with_data.clear()
        table.spanned_with_data.update(at for at in table.spanned if at < len(row.cells) and row.cells[at])
        table.rows += 1
        table.width = max(table.width, filled_width(row.cells))
    return [tables[number] for number in sorted(tables) if tables[number].width]


def _rows(path: Path, table: _Table) -> Iterator[HtmlRow]:
    return html_rows(path, Notes(), frozenset([table.number]))


def _header(row: HtmlRow, table: _Table) -> Row:
    """A column under the rest of a spanning header gets a numbered name, so that it is not lost unannounced."""
    cells, first = list(row.cells), 0
    for place in range(len(cells)):
        first = first if place in table.spanned else place
        if place in table.spanned_with_data and cells[first]:
            cells[place] = f"{cells[first]} {place - first + 1}"
    return row.line, cells


def _first_header(path: Path, table: _Table) -> list[str]:
    return _header(next(islice(_rows(path, table), table.header_place, None)), table)[1]


def _no_table(what: str = "") -> BadFile:
    return BadFile(
        f"it is HTML with no table{what}. It may be a login or error page that was saved in place of the file. "
        f"Look at it, then fetch the file again. Otherwise, {ASK_SUPPLIER.lower()}.",
        code="format",
    )


def _numbered(tables: list[_Table], wanted: str | int | None) -> _Table | None:
    """The table that `read.sheet` gives the number of."""
    if not isinstance(wanted, int):
        return None
    for table in tables:
        if table.number == wanted:
            return table
    raise BadFile(
        f"the HTML has no table {wanted}, only {some(str(table.number) for table in tables)}.",
        code="sheet",
        fixes=[Fix("read.sheet")],
    )


def _continuations(path: Path, tables: list[_Table], chosen: list[_Table], headers: Headers) -> list[_Table]:
    """The tables with no header whose rows look like more records of the chosen table before them."""
    if not headers.contract.read.header:
        return []
    with_header, last = {table.number: table for table in chosen}, None
    candidates: dict[int, _Table] = {}
    for table in tables:
        if table.number in with_header:
            last = table
        elif last and table.start > last.end and not table.starts_with_heading:
            is_about_as_wide = last.width // 2 < table.width <= last.width + 1
            if is_about_as_wide and table.score < last.score:
                candidates[table.number] = table
    found: list[_Table] = []
    shape, before = None, 0
    rows = html_rows(path, Notes(), frozenset([*with_header, *candidates])) if candidates else ()
    for number, part in groupby(rows, lambda row: row.table):
        if head := with_header.pop(number, None):
            if top := list(islice(part, head.header_place, head.header_place + 2 * _SAMPLE_ROWS)):
                records = [(place, row.cells) for place, row in enumerate(top) if any(row.cells) and not row.is_heading]
                shape, before = TableShape(headers, (0, _header(top[0], head)[1]), records), number
        elif shape and (later := candidates.pop(number, None)):
            records = [(row.line, row.cells) for row in islice(part, 2 * _SAMPLE_ROWS) if any(row.cells)]
            if shape.goes_on_in(records):
                later.goes_on_with = before
                found.append(later)
    return found


def _goes_on(table: _Table) -> str:
    return f"HTML table {table.number} has no header, and seems to go on with table {table.goes_on_with}"


def _choose(path: Path, tables: list[_Table], headers: Headers, notes: Notes) -> list[_Table]:
    read = headers.contract.read
    if not tables:
        raise _no_table()
    if numbered := _numbered(tables, read.sheet):
        for table in _continuations(path, tables, [numbered], headers)[:1]:
            notes.warn(f'{_goes_on(table)}, but read.sheet leaves it out. To read both, set read.sheet = "*".')
        return [numbered]
    required = max(1, sum(not column.optional for column in headers.wanted.values()))
    if read.header:
        best = max(table.score for table in tables)
        if best < 1:
            found = _first_header(path, max(tables, key=lambda table: table.rows * table.width))
            starts = some(map(shown, found), 8)
            raise _no_table(f" that has the columns {some(headers.wanted, 10)} (its largest starts with {starts})")
        fitting = [table for table in tables if table.score == best]
    else:
        fitting = [table for table in tables if required <= table.width <= len(headers.wanted)]
        if not fitting:
            raise _no_table(f" of {counted(len(headers.wanted), 'column')}")
    if len(fitting) > 1 and read.sheet != "*":
        raise BadFile(
            f"the HTML has the columns in tables {some(str(table.number) for table in fitting)}.",
            code="sheet",
            fixes=[Fix("read.sheet", "*", "to read them all"), Fix("read.sheet", when="to one of these numbers")],
        )
    further = _continuations(path, tables, fitting, headers)
    if further and read.sheet != "*":
        raise BadFile(
            f"{_goes_on(further[0])}.",
            code="sheet",
            fixes=[
                Fix("read.sheet", "*", "to read both"),
                Fix("read.sheet", further[0].goes_on_with, "to leave it out"),
            ],
        )
    fitting = sorted([*fitting, *further], key=lambda table: table.number)
    last, numbers = fitting[-1], {table.number for table in fitting}
    unread = [table for table in tables if table.number not in numbers and table.width > 1 and table.rows > 1]
    if alike := [str(table.number) for table in unread if table.score and 2 * table.score >= len(headers.wanted)]:
        problem = f"HTML table {some(alike)} has some of the columns, and may have more of the rows."
        fixes = [Fix("read.sheet", last.number, "to leave it out"), Fix("columns.NAME.aliases", when="to read it")]
        headers.doubt(BadFile(problem, code="sheet", fixes=fixes))
    return fitting


def _data_rows(rows: Iterator[HtmlRow], reader: TableReader) -> Iterator[Row]:
    """A <tfoot> may come before the body. It is no record, unless `read.footer` or `control` is to judge that."""
    footer: list[Row] = []
    size = 0
    for row in rows:
        if row.is_footer and len(footer) < limits.LINES_ABOVE_HEADER and size < limits.BLOCK_BYTES:
            footer.append((row.line, row.cells))
            size += sum(map(len, row.cells))
        else:
            yield row.line, row.cells
    if reader.contract.read.footer is not None or reader.contract.control:
        yield from footer
        return
    for line, cells in footer:
        if any(cells) and cells != reader.names:
            text = shown(" ".join(filter(None, cells)))
            reader.notes.warn(f'line {line} {text} was taken for a footer. If it is data, set read.footer = "".')


def _grids(rows: Iterator[Row], width: int) -> Iterator[Grid]:
    return (Grid.of(batch, width) for batch in row_batches(rows, width))


def read_html(path: Path, headers: Headers, notes: Notes) -> Iterator[Cells]:
    notes.detected["format"] = "html"
    chosen = _choose(path, _survey(path, lambda row: headers.score(row.cells), notes), headers, notes)
    notes.detected["table"] = chosen[0].number if len(chosen) == 1 else [table.number for table in chosen[:100]]
    batches = _read_tables(path, chosen, headers, notes)
    yield from refusing_grand_total(batches, headers, "table") if len(chosen) > 1 else batches


def _read_tables(path: Path, chosen: list[_Table], headers: Headers, notes: Notes) -> Iterator[Cells]:
    unread = {table.number: table for table in chosen}
    header: Row | None = None
    for number, part in groupby(html_rows(path, Notes(), frozenset(unread)), lambda row: row.table):
        if number not in unread:
            raise BadFile(
                "the HTML has the columns in tables within one another.",
                code="sheet",
                fixes=[Fix("read.sheet", when="to one's number")],
            )
        table, above = unread.pop(number), []
        if headers.contract.read.header and table.goes_on_with is None:
            above = [(row.line, row.cells) for row in islice(part, table.header_place)]
            header = _header(next(part), table)
        for cells in _read_table(part, table, above, header, headers, notes):
            cells.sheet = str(number)
            yield cells


def _without_headings(top: list[HtmlRow], header: Row, notes: Notes) -> list[HtmlRow]:
    """The first rows under a header, without its further rows. Some tables have every row in <th> or in <thead>."""
    count = next((place for place, row in enumerate(top) if not row.is_heading or row.is_footer), len(top))
    if count == len(top) and (count == _SAMPLE_ROWS or not all(row.is_surely_heading for row in top)):
        return top
    for row in top[:count]:
        if any(row.cells) and row.cells != header[1]:
            text = shown(" ".join(filter(None, row.cells)))
            notes.warn(f'line {row.line} {text} was taken for part of the header. If it is data, set read.footer = "".')
    return top[count:]


def _read_table(
    rows: Iterator[HtmlRow], table: _Table, above: list[Row], header: Row | None, headers: Headers, notes: Notes
) -> Iterator[Cells]:
    sample = list(islice(rows, _SAMPLE_ROWS))
    if header and headers.contract.read.footer != "":
        sample = _without_headings(sample, header, notes)
    try:
        reader = TableReader(headers, header, [row.cells for row in sample], notes)
    except BadFile as error:
        raise error.within(f"in HTML table {table.number}, ") from None
    # The upper rows of a header share cells with it. They are no lost records.
    reader.note_titles([row for row in above if not header or set(row[1]).isdisjoint(filter(None, header[1]))])
    yield from reader.records(_grids(_data_rows(chain(sample, rows), reader), reader.width))


def html_headers(file: PlainFile) -> list[str]:
    """The first of the widest rows, in the largest table."""
    tables = _survey(file.path, _likeness_to_a_header, Notes())
    largest = max(tables, key=lambda table: (table.width > 1, (table.rows - 1) * table.width), default=None)
    table = _numbered(tables, file.settings.sheet) or largest
    if table is None:
        raise _no_table()
    return _first_header(file.path, table)


def _likeness_to_a_header(row: HtmlRow) -> int:
    """Blank cells count too, so that a header with one is not outdone by the first record."""
    return 2 * len(row.cells) + row.is_heading if any(row.cells) else 0


HTML = Format(
    names=("html",),
    is_text=True,
    recognise=looks_like_html,
    read=lambda file, headers, notes: read_html(file.path, headers, notes),
    guess_headers=html_headers,
)
