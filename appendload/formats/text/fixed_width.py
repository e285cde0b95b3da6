"""Splits fixed-width text into cells, by `read.widths`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Reading
from appendload.formats.cells import trimmed
from appendload.formats.rows.grid_rows import Grid
from appendload.formats.text.blocks import Block
from appendload.formats.text.dialect import Dialect


@dataclass(frozen=True)
class FixedWidth(Dialect):
    """A short line has fewer cells, and a line with text past the last width has one more."""

    delimiter: str = " "
    quote: str = ""
    widths: tuple[int, ...] = ()
    right_aligned: frozenset[int] = frozenset()
    """The places of numbers that fill their cells to the end. A line that ends within one has lost digits."""

    @cached_property
    def spans(self) -> list[tuple[int, int]]:
        return list(pairwise(accumulate(self.widths, initial=0)))

    def split(self, line: str, more: Iterator[str]) -> tuple[list[str], int]:
        text, total = _text_of(line), self.spans[-1][1]
        cells = [text[start:end] for start, end in self.spans if start < len(text)]
        if text[total:].strip():
            cells.append(text[total:])
        elif len(cells) - 1 in self.right_aligned and _is_cut_number(cells[-1], self.widths[len(cells) - 1]):
            cells.pop()
        if "\0" in text:
            cells = ["" if cell.strip() == "\0" else cell for cell in cells]
        return cells, 1

    def fitted_to(self, lines: Sequence[str], read: Reading) -> "FixedWidth":
        """This dialect, with `right_aligned` found from the first lines of the data."""
        if read.short_rows == "pad":
            return self
        texts = [_text_of(line) for line in lines if line.strip()]
        places = set()
        for place, (start, end) in enumerate(self.spans[1:], 1):
            whole = [text[start:end] for text in texts if len(text) >= end and text[start:end].strip()]
            if whole and len(whole) * 2 >= len(texts) and all(_is_number(cell.lstrip()) for cell in whole):
                places.add(place)
        return replace(self, right_aligned=frozenset(places))

    def grid(self, block: Block) -> Grid | None:
        """The vectorised path. None if some line is short or long."""
        text = block.text
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if b"\0" in text:
            return None
        if b"\f" in text:
            text = re.sub(rb"(?m)^\f+", b"", text)
        lines = pc.split_pattern(pa.array([text.removesuffix(b"\n")], pa.binary()), b"\n").flatten().view(pa.string())
        last_start, total = self.spans[-1]
        lengths = pc.min_max(pc.utf8_length(lines)).as_py()
        if lengths["min"] < (total if len(self.widths) - 1 in self.right_aligned else last_start + 1):
            return None
        if lengths["max"] > total and pc.max(pc.utf8_length(pc.utf8_rtrim_whitespace(lines))).as_py() > total:
            return None
        if text.isascii():
            columns = [pc.binary_slice(lines.view(pa.binary()), *span).view(pa.string()) for span in self.spans]
        else:
            columns = [pc.utf8_slice_codeunits(lines, *span) for span in self.spans]
        return Grid(list(map(trimmed, columns)), pa.arange(block.first_line, block.first_line + len(lines)))

    def why_uneven(self, line: str) -> str:
        """The reason to reject a line that did not split into the table's cells."""
        text, total = _text_of(line), self.spans[-1][1]
        if len(text.rstrip()) > total:
            return f"has {len(text.rstrip())} characters, but read.widths adds up to {total}"
        if len(text) >= total:
            return "has text in a cell of read.widths that has no column"
        return f"has {len(text)} characters, but read.widths adds up to {total}"


def _text_of(line: str) -> str:
    """A form feed at the start of a line is a page break, and takes no place in it."""
    return line.rstrip("\r\n").lstrip("\f")


def _is_number(text: str) -> bool:
    return text[-1:].isdigit() and not text.strip("0123456789.,+-")


def _is_cut_number(cell: str, width: int) -> bool:
    return len(cell) < width and _is_number(cell.strip().rstrip(".,"))
