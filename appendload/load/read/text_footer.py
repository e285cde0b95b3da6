"""Finds where the records of a text file end."""

import io
import re
from dataclasses import replace
from itertools import islice
from typing import BinaryIO

from appendload.load.read.blocks import Block, line_blocks
from appendload.load.read.dialect import Dialect
from appendload.load.read.footer import MAX_FOOTER_LINES, footer_start, note_declared_footer
from appendload.load.read.grid import Layout, Row

_FOOTER_BYTES = 1 << 16


def end_of_data(file: BinaryIO, layout: Layout, dialect: Dialect, line: int) -> int:
    """The offset of the line that `read.footer` matches, or of the end of the file."""
    offset = file.tell()
    if pattern := layout.contract.read.footer:
        footer, quote, quoted = re.compile(pattern), dialect.quote.encode(), False
        lines = (text for piece in line_blocks(file) for text in piece.splitlines(keepends=True))
        for number, text in enumerate(lines, line):
            if not quoted and footer.search(text.decode(errors="replace").rstrip("\r\n")):
                below = [dialect.first_row([text.decode(errors="replace")])[0] for text in islice(lines, 1000)]
                note_declared_footer(layout, number, list(enumerate(below, number + 1)))
                return offset
            if quote and text.count(quote) % 2:
                quoted = not quoted and dialect.first_row([text.decode(errors="replace"), "\n"])[1] > 1
            offset += len(text)
    end = file.seek(0, io.SEEK_END)
    file.seek(max(end - 1, 0))
    if end > offset and file.read(1) == b"\x1a":  # DOS programs end a file with Ctrl-Z.
        return end - 1
    return end


def without_footer(block: Block, layout: Layout, dialect: Dialect) -> Block:
    lines = block.text[-_FOOTER_BYTES:].splitlines(keepends=True)
    if len(block.text) > _FOOTER_BYTES:
        del lines[0]  # It may be only the end of a line.
    lines = lines[-MAX_FOOTER_LINES:]
    tail: list[Row] = []
    for back, text in enumerate(reversed(lines), 1):
        if dialect.quote and text.count(dialect.quote.encode()) % 2:  # It may end a cell of several lines.
            break
        tail.insert(0, (block.first_line + block.line_count - back, dialect.first_row([text.decode()])[0]))
    start = footer_start(layout, tail) or block.first_line + block.line_count
    while tail and (tail[-1][0] >= start or not tail[-1][1]):
        start = tail.pop()[0]
    dropped = block.first_line + block.line_count - start
    if not dropped:
        return block
    text = block.text[: -sum(map(len, lines[-dropped:]))]
    return replace(block, text=text, line_count=block.line_count - dropped)
