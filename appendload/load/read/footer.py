"""Finds the lines under a table that are not data."""

import re
from collections.abc import Sequence

from appendload.config.column import NUMBER_KINDS
from appendload.load.faults import BadFile
from appendload.load.read.grid import Layout, Row, filled_width
from appendload.text import shown

MAX_FOOTER_LINES = 30  # How many last lines can be a footer without `read.footer`.
_TOTAL = re.compile(
    r"((grand|sub|overall) ?)?(totals?|totale|totaal|sum|summe|gesamt(summe|ergebnis)?)( général| general)?\W*", re.I
)
_REMARK = re.compile(
    r"[#*©] |[-=_*]{3}|\W*[0-9][0-9,.]* (rows?|records?|lines?)\b|\W*(end of \w+|eof|confidential)\W*$"
    r"|(generated|printed|exported|created|downloaded|report generated|last updated)(:| on | at | by | from | [0-9])"
    r"|(source|notes?|total|total (rows|records)|(row|record) count|rows|records) ?:|copyright |page [0-9]",
    re.I,
)


def footer_start(layout: Layout, tail: Sequence[Row]) -> int | None:
    """The line at which totals or remarks begin among a file's last rows. Warns of each line that is left out."""
    if layout.column_count < 2:
        return None
    start = None
    for place in reversed(range(len(tail))):
        line, cells = tail[place]
        if not filled_width(cells):
            continue
        if not (_is_total(layout, tail[place]) or _is_remark(layout, cells, tail[:place])):
            break
        start = line
        text = " ".join(cell.strip() for cell in cells if cell.strip())
        layout.notes.warn(f'line {line} {shown(text)} was taken for a footer. If it is data, set read.footer = "".')
    if start:
        layout.notes.detected["footer_line"] = start
    return start


def _kinds(layout: Layout) -> dict[int, str]:
    return {place: layout.contract.columns[name].kind for name, place in layout.places.items()}


def _is_remark(layout: Layout, cells: list[str], above: Sequence[Row]) -> bool:
    """Whether the row is a remark, such as "Generated on Monday".

    A lone code or number is never one, since a file that was cut short ends that way.
    """
    text = cells[0].strip()
    cannot_be_data = _kinds(layout).get(0, "string") != "string" or (
        len(cells) < layout.column_count and layout.contract.read.short_rows != "pad"
    )
    if filled_width(cells) > 1:
        return cannot_be_data and bool(_REMARK.match(text)) and filled_width(cells) < layout.column_count
    nearest = next((row for _, row in reversed(above) if filled_width(row) != 1), None)
    set_apart = nearest is not None and not filled_width(nearest)
    return bool(_REMARK.match(text) or (set_apart and cannot_be_data and re.search(r"[^\W\d]{3}\W* \S|^\D{6,}$", text)))


def _is_total(layout: Layout, row: Row) -> bool:
    """Whether the row is a total. Raises `BadFile` if it could equally be data."""
    line, cells = row
    filled = {place: cell.strip() for place, cell in enumerate(cells) if cell.strip()}
    label = min(filled)
    if not _TOTAL.fullmatch(filled.pop(label)):
        return False
    kinds = _kinds(layout)
    others = {place for place, kind in kinds.items() if kind not in NUMBER_KINDS and place != label}
    if not all(re.fullmatch(r"[^\w]*[0-9][\W0-9]*|\0.*", cell) for cell in filled.values()):
        return False
    if kinds.get(label, "string") != "string" or (others and others.isdisjoint(filled)):
        return True
    if others:
        return False
    raise BadFile(
        f"the last row {shown(cells[label])} may be a total or may be data. "
        f'Set read.footer = "^{cells[label].strip()[:5].rstrip(":")}" to leave it out, or read.footer = "" to load it.',
        line,
    )


def note_declared_footer(layout: Layout, line: int, below: Sequence[Row]) -> None:
    """Records where `read.footer` matched, and warns if data follows: the pattern may have matched a data row."""
    layout.notes.detected["footer_line"] = line
    for number, cells in below:
        if len(cells) >= layout.column_count and sum(bool(cell.strip()) for cell in cells) > max(
            layout.column_count // 2, 1
        ):
            layout.notes.warn(f"read.footer ends the data at line {line}, but line {number} looks like data.")
            return
