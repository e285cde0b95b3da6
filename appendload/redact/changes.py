"""Decides, for one plain file of a delivery, whether anything has to go from it, and how to write it again."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import pyarrow as pa

from appendload.formats import limits
from appendload.formats.encoding import as_utf8
from appendload.formats.faults import BadFile, Notes
from appendload.formats.registry import FORMATS
from appendload.redact import columnar, documents, text_lines
from appendload.redact.containers import Unpacked, salvage_has_value
from appendload.redact.scan import ANY_BYTES, Leniency, Scan, ScannedMember
from appendload.redact.search import bytes_have_value, file_blocks
from appendload.redact.unreadable import Unreadable
from appendload.redact.workbook_rows import workbook_edits

_LINES = ("csv", "fixed width", "jsonl")


@dataclass
class Change:
    write: Callable[[Path], Path]
    """Writes the file again, to the given path."""
    stored_as: Literal["lines", "table", "records"] = "lines"
    sheets: dict[str, str] = field(default_factory=dict)
    """Each sheet's name in the copy, in order."""
    unsplit: list[pa.Table] = field(default_factory=list)
    """The lines that seem to be erased records, in text that could not be split."""


def as_records(file: Unpacked, member: ScannedMember, scan: Scan) -> Change:
    if scan.leniency is Leniency.ROWS:  # A total would become a record, which no setting could leave out later.
        raise Unreadable("it has a line or a column that may be no record, and no setting says which.", True)
    gone = {index for found in member.found for index in found.indexes}
    return Change(lambda to: documents.write_records(file.path, member, gone, scan.matcher, to), "records")


def _with_lines(path: Path, encoding: str, edits: text_lines.Edits) -> Change | None:
    return Change(lambda to: text_lines.write_edited(path, encoding, edits, to)) if edits else None


def _of_workbook(path: Path, kind: str, member: ScannedMember | None, scan: Scan) -> Change | None:
    edits = workbook_edits(path, kind, member, scan.contract, scan.matcher)
    return Change(lambda to: edits.write(path, scan.matcher, to), sheets=edits.names) if edits else None


def _of_columnar(path: Path, kind: str, gone: set[int], scan: Scan) -> Change | None:
    if gone or columnar.metadata_has_value(path, kind, scan.matcher):
        return Change(lambda to: columnar.write_without(path, kind, sorted(gone), scan.matcher, to), "table")
    return None


def change_of_read(file: Unpacked, member: ScannedMember, scan: Scan) -> Change | None:
    """Raises `Unreadable` if the member could not be read to its end, and may hold the person."""
    path, kind, matcher = file.path, member.format, scan.matcher
    if member.error:
        return _of_broken(path, member, scan)
    absent = set(member.notes.detected.get("absent_columns", ()))
    is_blind = any(name in absent or scan.contract.columns[name].expr for name in matcher.columns)
    if member.lacks_columns and is_blind and member.count and not matcher.all_distinctive:
        raise Unreadable("it lacks a column by which the records are told.", bool(member.found))
    detected = member.notes.detected
    if scan.contract.read.unpivot and kind != "erased records":  # A line has several records.
        is_touched = member.found or (matcher.phrases and salvage_has_value(path, matcher))
        return as_records(file, member, scan) if is_touched else None
    if kind in _LINES:
        return _with_lines(path, detected["encoding"], text_lines.edits_of_table(path, member, scan.contract, matcher))
    if kind in ("xlsx", "xls"):
        return _of_workbook(path, kind, member, scan)
    if kind in ("parquet", "orc"):
        return _of_columnar(path, kind, {index for found in member.found for index in found.indexes}, scan)
    if member.found:
        return as_records(file, member, scan)
    if not matcher.phrases:
        return None
    if kind == "erased records":
        has_more = documents.parents_have_value(path, member, matcher, scan.folder)
    elif kind == "avro":
        has_more = documents.values_in_avro(path, matcher) > member.values_in_records
    else:
        has_more = documents.values_in_text(path, detected["encoding"], matcher) > member.values_in_records
    return as_records(file, member, scan) if has_more else None


def _of_broken(path: Path, member: ScannedMember, scan: Scan) -> Change | None:
    matcher, encoding = scan.matcher, member.notes.detected.get("encoding")
    if not any(block.strip() for block in file_blocks(path)):
        return None
    if member.format in _LINES and encoding and matcher.all_distinctive:
        edits, records = text_lines.edits_of_unsplit(path, member, scan)
        if change := _with_lines(path, encoding, edits):
            change.unsplit = records
        return change
    if member.format in ("xlsx", "xls") and matcher.all_distinctive and not member.count:
        with suppress(BadFile):  # No sheet has a known header.
            return _of_workbook(path, member.format, None, scan)
    if member.format in ("parquet", "orc") and matcher.all_distinctive and not member.count:
        with suppress(pa.ArrowException, OSError):
            return _of_columnar(path, member.format, columnar.rows_with_value(path, member.format, matcher), scan)
    has_the_person = bool(member.found) or bytes_have_value(file_blocks(path), matcher)
    if encoding and matcher.all_distinctive and not has_the_person:
        return None
    raise Unreadable(f"it cannot be read to its end as {member.format or 'text'}.", has_the_person)


def _recognise(path: Path, name: str, is_text: bool) -> str | None:
    start = next(file_blocks(path, 1 << 16), b"")
    return next(
        (
            file_format.names[0]
            for file_format in FORMATS
            if file_format.is_text == is_text and file_format.recognise(start, name)
        ),
        None,
    )


def change_of_unread(file: Unpacked, scan: Scan) -> Change | None:
    """A member that a load passes over has no records of this feed, so only distinctive values count in it."""
    path, matcher = file.path, scan.matcher
    if not matcher.phrases:
        return None
    kind = _recognise(path, file.name, is_text=False)
    with suppress(BadFile, pa.ArrowException):
        if kind in ("xlsx", "xls"):
            return _of_workbook(path, kind, None, scan)
        if kind in ("parquet", "orc"):
            return _of_columnar(path, kind, columnar.rows_with_value(path, kind, matcher), scan)
        if kind == "avro" and documents.values_in_avro(path, matcher):
            raise _cannot_write()
    if not salvage_has_value(path, matcher):
        return None
    try:
        text = as_utf8(path, ("utf-8", *ANY_BYTES), scan.folder / "unread", notes := Notes())
    except BadFile:
        raise _cannot_write() from None
    encoding, kind = notes.detected["encoding"], _recognise(text, file.name, is_text=True)
    if kind == "json" and path.stat().st_size <= limits.RECORD_BYTES:
        with suppress(ValueError, RecursionError):
            pruned = documents.pruned_json(path, encoding, matcher).encode()
            return Change(lambda to: _write(pruned, to))
    # In a document, the rest of a record is on other lines.
    if kind != "csv" and not (kind == "json" and _has_an_object_a_line(text)):
        raise _cannot_write()
    if change := _with_lines(path, encoding, text_lines.edits_of_any_text(path, encoding, matcher)):
        return change
    raise _cannot_write()


def _has_an_object_a_line(path: Path) -> bool:
    with path.open("rb") as file:
        return all(line.strip()[:1] + line.strip()[-1:] in (b"{}", b"") for line in file)


def _write(content: bytes, target: Path) -> Path:
    target.write_bytes(content)
    return target


def _cannot_write() -> Unreadable:
    return Unreadable("a member that is not read has the value, in a form that cannot be written back.", True)
