"""Finds a total of several sheets, which looks like a record as long as each sheet is judged alone."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config.column import NUMBER_KINDS
from appendload.formats.cells import NULL_TEXT, Cells
from appendload.formats.faults import BadFile
from appendload.formats.header import Headers
from appendload.formats.rows.doubts import TOTAL_OF
from appendload.formats.rows.left_out import LOAD_IT
from appendload.refusal import Fix
from appendload.text import shown

_Sums = dict[tuple[str, str], float]  # By column and decimal mark.


def _sum(texts: pa.Array, mark: str) -> float:
    signed = pc.replace_substring_regex(texts, r"^\((.*)\)$|^(.*)-$", r"-\1\2")
    bare = pc.replace_substring(pc.replace_substring_regex(signed, f"[^-0-9{mark}]", ""), mark, ".")
    numbers = pc.if_else(pc.match_substring_regex(bare, r"^-?[0-9]{0,30}\.?[0-9]{1,30}$"), bare, NULL_TEXT)
    return float(pc.sum(numbers.cast(pa.float64())).as_py() or 0)


def _check_last_row(cells: Cells, sums: _Sums, figures: list[str], headers: Headers, noun: str) -> None:
    """`sums` include the row itself. One sum that agrees is not enough without a label or a gap."""
    agreeing = {
        name
        for (name, mark), total in sums.items()
        if total and math.isclose(2 * _sum(cells.values[name][-1:], mark), total, rel_tol=1e-11)
    }
    row = {name: texts[-1].as_py() or "" for name, texts in cells.values.items()}
    words = [text for name, text in row.items() if name not in figures and text]
    labels = list(filter(TOTAL_OF.fullmatch, words))
    if len(agreeing) + bool(labels) + (not all(row.values())) < 2 or not agreeing:
        return
    label = next((text for text in labels or words if re.fullmatch(r"[\w :]{1,40}", text)), None)
    skip = Fix("read.skip", label and f"(^|,){label}(,|$)", "to leave it out")
    problem = (
        f"in {noun} {shown(cells.sheet)}, the row {shown(','.join(row.values()))} may be a total of the {noun}s up to "
        "there, or may be data."
    )
    headers.doubt(BadFile(problem, cells.lines[-1].as_py(), "doubtful_line", [skip, LOAD_IT]))


def refusing_grand_total(batches: Iterator[Cells], headers: Headers, noun: str) -> Iterator[Cells]:
    """Passes the batches on. Raises `BadFile` if a later sheet ends with the sums of all the records before."""
    if headers.contract.read.footer is not None:
        yield from batches
        return
    figures = [name for name, column in headers.wanted.items() if column.kind in NUMBER_KINDS]
    sums: _Sums = defaultdict(float)
    count = 0
    for place, (_, sheet) in enumerate(groupby(batches, lambda cells: cells.sheet)):
        for cells in sheet:
            count += len(cells.lines)
            for name in cells.values.keys() & figures:
                for mark in ".,":
                    sums[name, mark] += _sum(cells.values[name], mark)
            last = Cells(dict(cells.values), cells.lines, sheet=cells.sheet)
            yield cells
        if place and count > 2:
            own = {key: total for key, total in sums.items() if key[0] in last.values}
            _check_last_row(last, own, figures, headers, noun)
