"""Notices text that was split in the wrong dialect, and names the setting that gives the right one."""

import re
from collections.abc import Iterable

from appendload.config import Reading
from appendload.formats.cells import Cells
from appendload.formats.faults import BadFile
from appendload.formats.text.blocks import SET_ESCAPE, Block, count_lines
from appendload.formats.text.dialect import Dialect
from appendload.formats.text.fixed_width import FixedWidth
from appendload.refusal import Fix
from appendload.text import shown

_EITHER_WAY = (SET_ESCAPE, Fix("read.escape", "", "if backslashes are text"))
# A backslash that no dump writes: before another letter, or after a drive's letter.
_NOT_AN_ESCAPE = re.compile(rb"\\(?:[^tnrbfvZ0N\W]|[\x80-\xff]|N\w|(?<=\b[A-Za-z]:\\))")
# An escaped delimiter or line end is not among these, since it would break its row.
_ESCAPE = re.compile(rb"\\[tnrbfvZ0]|\0\0")


def with_causes(cells: Cells, blocks: Iterable[Block], dialect: Dialect, read: Reading) -> Cells:
    """The batch, in which a row of the wrong width names the setting that its text in the blocks points to."""
    uneven = [index for index, fault in enumerate(cells.faults) if fault.column is None]
    for block in blocks if uneven else ():
        lines = block.text.splitlines()
        for index in uneven:
            fault = cells.faults[index]
            if not 0 <= (at := cells.lines[fault.place].as_py() - block.first_line) < len(lines):
                continue
            line = lines[at].decode()
            if isinstance(dialect, FixedWidth):
                cells.faults[index] = fault._replace(value=line, reason=dialect.why_uneven(line))
            elif cause := _cause(line, at > 0 and lines[at - 1].endswith(b"\\"), dialect, read):
                cells.faults[index] = fault._replace(fixes=(cause,))
    return cells


def _cause(line: str, after_backslash: bool, dialect: Dialect, read: Reading) -> Fix | None:
    delimiter = re.escape(dialect.delimiter)
    if read.escape is None and (after_backslash or re.search(rf'\\(?:{delimiter}|"|$)', line)):
        return SET_ESCAPE
    if dialect.quote == '"' and re.search(rf"(?:^|{delimiter}) *'[^']*(?:{delimiter}.*'|$)", line):
        return Fix("read.quote", "'", "if its cells are quoted with apostrophes")
    if dialect.delimiter == " ":
        return Fix("read.widths", when="if the columns have fixed widths")
    return None


class BlockWatch:
    """Looks through a file's blocks for what would be misread with no row rejected."""

    def __init__(self, dialect: Dialect, read: Reading) -> None:
        self._dialect = dialect
        self._may_be_escaped = read.escape is None and not read.widths
        self._has_null = False
        self._escape: tuple[int, str] | None = None
        self._has_bare_quote = False
        self._escaped_quotes_line: int | None = None

    def see(self, block: Block) -> None:
        """Raises `BadFile` for a NUL that is not a whole cell."""
        if b"\0" in block.text:
            self._check_nuls(block)
        if self._may_be_escaped and b"\\" in block.text:
            self._note_backslashes(block)
        elif not self._has_bare_quote:
            self._has_bare_quote = b'"' in block.text
        if len(self._dialect.delimiter) == 2 and len(set(self._dialect.delimiter)) == 1:
            self._refuse_odd_run(block)

    def finish(self) -> None:
        """Raises `BadFile` if the file's backslashes look like escapes, and `read.escape` is not set."""
        if self._may_be_escaped and self._escaped_quotes_line and not self._has_bare_quote:
            raise BadFile(
                "each of its quotes has a backslash before it.", self._escaped_quotes_line, "dialect", _EITHER_WAY
            )
        if self._may_be_escaped and self._has_null and self._escape:
            line, text = self._escape
            raise BadFile(
                f"it has \\N for null, as a database dump does, and the backslash in {shown(text)} may be an escape.",
                line,
                "dialect",
                _EITHER_WAY,
            )

    def _note_backslashes(self, block: Block) -> None:
        # Two NULs stand for an escaped backslash, so that what follows it is not taken for escaped.
        first = block.text.find(b"\\")
        for part in (block.text[max(first - 3, 0) : first + 4096], block.text):  # The short part nearly always tells.
            text = part.replace(b"\\\\", b"\0\0")
            if _NOT_AN_ESCAPE.search(text):
                self._may_be_escaped = False
                return
        self._has_bare_quote = self._has_bare_quote or text.count(b'"') > text.count(b'\\"')
        if not (self._has_bare_quote or self._escaped_quotes_line) and (pair := re.search(rb'"[^"\r\n]*+"', text)):
            self._escaped_quotes_line = block.first_line + count_lines(text, pair.start())
        edge = re.escape(self._dialect.delimiter.encode())
        self._has_null = self._has_null or bool(re.search(rb"\\N(?<![^%s\r\n]..)(?![^%s\r\n])" % (edge, edge), text))
        if not self._escape and (found := _ESCAPE.search(text)):
            around = block.text[found.start() : found.start() + 20].splitlines()[0].decode(errors="ignore")
            self._escape = block.first_line + count_lines(block.text, found.start()), around

    def _check_nuls(self, block: Block) -> None:
        dialect = self._dialect
        if isinstance(dialect, FixedWidth):
            rows = dialect.rows((line.decode() for line in block.text.splitlines()), block.first_line)
            line = next((line for line, cells in rows if "\0" in "".join(cells)), None)
        else:
            text, edge = dialect.masked(block.text), re.escape(dialect.delimiter_byte)
            quote = re.escape(dialect.quote.encode())
            lone = rb"(?<![^%s\r\n]) *+(?:\0|%s\0%s) *?(?![^%s\r\n])" % (edge, quote, quote, edge)
            stray = next((found for found in re.finditer(lone + rb"|(\0)", text) if found[1]), None)
            line = block.first_line + count_lines(block.text, stray.start()) if stray else None
        if line:
            raise BadFile(
                "a cell has a NUL among its text.",
                line,
                "encoding",
                [Fix("read.encoding", when="unless it is damaged")],
            )

    def _refuse_odd_run(self, block: Block) -> None:
        """In `a|||b`, the third bar could end one cell or start the next."""
        dialect, mark = self._dialect, self._dialect.delimiter[0].encode()
        if mark * 3 not in block.text:
            return
        text = dialect.masked(block.text)
        if quote := re.escape(dialect.quote.encode()):
            text = re.sub(rb"%s[^%s]*+%s" % (quote, quote, quote), lambda found: b"_" * len(found[0]), text)
        if (at := text.find(dialect.delimiter_byte + mark)) >= 0:
            raise BadFile(
                f"the {shown(dialect.delimiter[0])} next to the delimiter {shown(dialect.delimiter)} could end one "
                "cell or start the next. Ask the supplier to quote such cells.",
                block.first_line + count_lines(block.text, at),
                "dialect",
            )
