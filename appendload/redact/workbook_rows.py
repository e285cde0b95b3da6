"""Finds what has to go from a workbook, and writes it again without that."""

import re
import zipfile
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from appendload.config import Contract
from appendload.formats.archive.archives import zip_members
from appendload.formats.workbook.sheet_text import cell_text
from appendload.formats.workbook.workbooks import Sheet, sheets
from appendload.redact.matcher import Matcher
from appendload.redact.scan import ScannedMember
from appendload.redact.search import bytes_have_value, file_blocks, has_value, name_has_value, redacted
from appendload.redact.text_lines import marks_structure
from appendload.redact.workbook_values import write_workbook

_CELL_VALUE = re.compile(rb"<((?:\w+:)?(?:v|is))[ >].*?</\1>", re.DOTALL)


@dataclass
class WorkbookEdits:
    kind: str
    names: dict[str, str] = field(default_factory=dict)
    """Each sheet's name in the copy, in order."""
    emptied: set[tuple[str, int]] = field(default_factory=set)
    redacted: set[tuple[str, int]] = field(default_factory=set)
    has_other_value: bool = False

    def __bool__(self) -> bool:
        is_renamed = any(old != new for old, new in self.names.items())
        return bool(self.emptied or self.redacted or self.has_other_value or is_renamed)

    def write(self, path: Path, matcher: Matcher, target: Path) -> Path:
        def edit(sheet: Sheet, line: int, row: list[Any]) -> list[Any]:
            if (sheet.name, line) in self.redacted:
                return [redacted(cell, matcher) if isinstance(cell, str) else cell for cell in row]
            return [] if (sheet.name, line) in self.emptied else row

        with sheets(path, self.kind) as found:
            return write_workbook(found, list(self.names.values()), edit, target)


def _is_record(member: ScannedMember | None, sheet: str, line: int) -> bool:
    runs = member.runs.get(sheet, ()) if member else ()
    place = bisect_left(runs, line)
    return place < len(runs) and (place % 2 == 1 or runs[place] == line)


def _without_cell_values(blocks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        text = rest + block
        cut = text.rfind(b"row>") + 4 if b"row>" in text else len(text)
        yield _CELL_VALUE.sub(b"", text[:cut])
        rest = text[cut:]
    yield rest


def _parts_with_value(path: Path, matcher: Matcher) -> set[str]:
    with zipfile.ZipFile(path) as archive:
        found = {"comment"} if bytes_have_value([archive.comment], matcher) else set()
        for part in zip_members(archive):
            is_sheet = re.search(r"worksheets/[^/]*\.xml$", part.name)
            blocks = _without_cell_values(part.blocks()) if is_sheet else part.blocks()
            # Two shared strings must not run into one word when the markup is taken out.
            blocks = (re.sub(rb"(</(?:\w+:)?(?:si|comment)>)", rb"\1 ", block) for block in blocks)
            if bytes_have_value(blocks, matcher):
                found.add(part.name)
        return found


def workbook_edits(
    path: Path, kind: str, member: ScannedMember | None, contract: Contract, matcher: Matcher
) -> WorkbookEdits:
    """`member` is None for a workbook that is not read."""
    edits = WorkbookEdits(kind)
    for found in member.found if member else ():
        edits.emptied |= {(found.sheet, line) for line in found.rows["_line"].to_pylist()}
    parts = _parts_with_value(path, matcher) if kind == "xlsx" and matcher.phrases else set()
    in_strings = {part for part in parts if "sharedstrings" in part.lower()}
    is_explained = False
    with sheets(path, kind) as all_sheets:
        for number, sheet in enumerate(all_sheets, 1):
            edits.names[sheet.name] = f"erased {number}" if name_has_value(sheet.name, matcher) else sheet.name
            for line, row in enumerate(sheet.rows() if matcher.phrases else (), 1):
                is_record = _is_record(member, sheet.name, line)
                if is_record and (is_explained or not in_strings):
                    continue
                texts = list(map(cell_text, row))
                if not has_value(" ".join(texts), matcher):
                    continue
                is_header = member and member.notes.layout.header_lines.get(sheet.name) == line
                if is_record:
                    is_explained = True
                elif is_header or marks_structure(",".join(texts), contract):
                    edits.redacted.add((sheet.name, line))
                else:
                    edits.emptied.add((sheet.name, line))
    edits.has_other_value = bool(parts - in_strings or (in_strings and not is_explained))
    edits.has_other_value |= kind == "xls" and bytes_have_value(file_blocks(path), matcher)
    return edits
