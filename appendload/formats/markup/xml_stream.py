"""Parses XML a block at a time. Entities and outside DTDs are refused, so nothing is ever expanded or fetched."""

from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn
from xml.parsers import expat

from appendload.formats import limits
from appendload.formats.faults import ASK_SUPPLIER, BadFile
from appendload.parallel import stop_if_asked
from appendload.refusal import Fix

SEPARATOR = "\x1f"  # Between the namespace, local name and prefix of a name. XML cannot hold it.


def too_large(line: int) -> BadFile:
    return BadFile(
        f"an XML record or tag is longer than {limits.RECORD_BYTES >> 20} MB, which is the limit.",
        line,
        "limit",
        [Fix("read.records", when="if the records are further in")],
    )


class XmlStream:
    """Set the element handlers of `parser`, then go through `blocks`."""

    def __init__(self, path: Path) -> None:
        self._path, self._lines_above = path, 0
        self.parser = parser = expat.ParserCreate("utf-8", SEPARATOR)
        parser.namespace_prefixes = parser.buffer_text = True
        parser.EntityDeclHandler = parser.SkippedEntityHandler = parser.NotStandaloneHandler = self._refuse
        parser.ExternalEntityRefHandler = self._refuse
        parser.StartDoctypeDeclHandler = lambda name, system, public, subset: self._refuse() if system else None

    @property
    def line(self) -> int:
        return self._lines_above + self.parser.CurrentLineNumber

    def _refuse(self, *_: object) -> NoReturn:
        raise BadFile(
            "the XML declares an entity or refers to an outside DTD, and these are never expanded or fetched. "
            "Ask the supplier for a file without the DOCTYPE.",
            self.line,
            code="format",
        )

    def blocks(self) -> Iterator[None]:
        """Parses one block for each step. Raises `BadFile` if the XML is broken."""
        with self._path.open("rb") as file:
            start = file.read(1 << 16).removeprefix(b"\xef\xbb\xbf")
            block = start.lstrip()  # Blank lines above the declaration are common, though not allowed.
            self._lines_above, size = start[: len(start) - len(block)].count(b"\n"), 0
            try:
                while block:
                    stop_if_asked()
                    self.parser.Parse(block, False)
                    size += len(block)
                    unparsed = size - self.parser.CurrentByteIndex
                    if unparsed > limits.RECORD_BYTES:
                        raise too_large(self.line)
                    yield None
                    block = file.read(max(1 << 18, unparsed // 2))  # An unfinished tag is parsed again each time.
                self.parser.Parse(b"", True)
            except expat.ExpatError as error:
                raise BadFile(
                    f"the XML is cut off or broken: {expat.ErrorString(error.code)}. {ASK_SUPPLIER}.",
                    self._lines_above + error.lineno,
                ) from None
            yield None
