"""Opens an xlsx with openpyxl, and makes up for what it lacks: strict OOXML, and escapes such as `_x000D_`.

Importing this needs the extra `excel`.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import IO, Any

from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.worksheet._read_only import ReadOnlyWorksheet
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

from appendload.formats import limits
from appendload.formats.workbook.cell_values import UnusableCell

_STRICT = b"http://purl.oclc.org/ooxml/"
_STRICT_NAME = re.compile(rb"""(\s(?:xmlns(?::\w+)?|Type)=["'])http://purl\.oclc\.org/ooxml/(\w+)/""")
_LONG_FRACTION = re.compile(rb"""(\st=["']d["'][^<]*(?:<[^<]*){0,2}?<(?:\w+:)?v>)([0-9-]{10}T)?([0-9:]{8})(\.[0-9]+)""")
_CELL_OR_STRING_END = re.compile(rb".*</(?:\w+:)?(?:c|si)>", re.DOTALL)
_ESCAPES = re.compile("(?:_x[0-9A-Fa-f]{4}_)+")


def unescaped(text: str) -> str:
    """The text with each `_xHHHH_` as its character. A literal `_x000D_` is stored as `_x005F_x000D_`."""

    def characters(found: re.Match[str]) -> str:
        try:
            return bytes.fromhex(re.sub("[_x]", "", found[0])).decode("utf-16-be")
        except UnicodeDecodeError:  # Half of a surrogate pair is no character, so this is no escape.
            return found[0]

    return _ESCAPES.sub(characters, text)


def text_cell(stored: str) -> str | UnusableCell:
    if "_x" not in stored:
        return stored
    text = unescaped(stored).strip("\0")
    return UnusableCell(stored, "has a NUL character") if "\0" in text else text


def _to_milliseconds(found: re.Match[bytes]) -> bytes:
    """Strict files hold a time with the noise of its float, as in 09:59:59.99999999999680. openpyxl would cut it."""
    start = datetime.fromisoformat(((found[2] or b"2000-01-01T") + found[3]).decode())
    moment = start + timedelta(milliseconds=round(float(found[4]) * 1000))
    return found[1] + (moment if found[2] else moment.time()).isoformat(timespec="milliseconds").encode()


def _transitional_blocks(part: IO[bytes]) -> Iterator[bytes]:
    """A strict part with the ordinary namespaces. Blocks end between cells, so that no match is cut in two."""

    def translated(text: bytes) -> bytes:
        if _STRICT in text:
            text = _STRICT_NAME.sub(rb"\1http://schemas.openxmlformats.org/\2/2006/", text)
        return _LONG_FRACTION.sub(_to_milliseconds, text)

    rest = b""
    while block := part.read(1 << 16):
        whole = _CELL_OR_STRING_END.match(block)
        if whole or len(rest) > limits.RECORD_BYTES:
            end = whole.end() if whole else len(block)
            yield translated(rest + block[:end])
            rest = block[end:]
        else:
            rest += block
    yield translated(rest)


class _TransitionalPart(io.RawIOBase):
    def __init__(self, part: IO[bytes]) -> None:
        self._part, self._blocks, self._left = part, _transitional_blocks(part), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._left = self._left or memoryview(next(self._blocks, b""))
        count = min(len(buffer), len(self._left))
        buffer[:count], self._left = self._left[:count], self._left[count:]
        return count

    def close(self) -> None:
        self._part.close()
        super().close()


class _StrictArchive(zipfile.ZipFile):
    def open(self, *arguments: Any, **options: Any) -> Any:
        return io.BufferedReader(_TransitionalPart(super().open(*arguments, **options)))


class _Worksheet(ReadOnlyWorksheet):  # type: ignore[misc]
    def _get_size(self) -> None:
        """Some writers declare too few rows. For one that declares none, openpyxl would parse the whole sheet."""


class _Reader(ExcelReader):  # type: ignore[misc]
    def read_worksheets(self) -> None:
        for sheet, part in self.parser.find_sheets():
            if part.target not in self.valid_files:
                raise ValueError(f"sheet {sheet.name} is missing")
            if "chartsheet" in part.Type:
                self.read_chartsheet(sheet, part)
            else:
                self.wb._sheets.append(worksheet := _Worksheet(self.wb, sheet.name, part.target, self.shared_strings))
                worksheet.sheet_state = sheet.state

    def read_strings(self) -> None:
        """Keeps the escapes. openpyxl's own drops every `x005F_`, after which text and escapes look the same."""
        if part := self.package.find(SHARED_STRINGS):
            with self.archive.open(part.PartName[1:]) as source:
                for _, node in iterparse(source):
                    if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                        is_plain = len(node) == 1 and node[0].tag == f"{{{SHEET_MAIN_NS}}}t"
                        self.shared_strings.append(node[0].text or "" if is_plain else Text.from_tree(node).content)
                        node.clear()


def open_xlsx(file: IO[bytes]) -> Any:
    """The workbook, for streaming. Its text still has the escapes. A damaged file may raise anything."""
    reader = _Reader(file, read_only=True, data_only=True, keep_links=False)
    if any(_STRICT in reader.archive.read(name) for name in reader.valid_files if name.endswith("workbook.xml.rels")):
        reader.archive = _StrictArchive(file)
    reader.read()
    return reader.wb
