"""Finds what an erasure has to take out of one raw file."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from appendload.formats.archive.archives import UNPACK_ERRORS
from appendload.formats.faults import BadFile
from appendload.formats.pgp.decryption import Opened
from appendload.load import Lineage, Pipeline
from appendload.redact.changes import Change, change_of_read, change_of_unread
from appendload.redact.containers import Contents, Unpacked
from appendload.redact.copy_conversion import decrypted
from appendload.redact.erased_copy import CopyManifest, Identity
from appendload.redact.matcher import Matcher
from appendload.redact.scan import Scan, scan
from appendload.redact.search import has_value, may_mention
from appendload.redact.unreadable import Unreadable

__all__ = ["Examined", "Unreadable", "examine", "may_mention"]


@dataclass
class Examined:
    """It refers to files in the scratch folder, which must last until `without_records` has run."""

    records: pa.Table
    """The records to erase: the declared columns, null where they did not convert, with `_row` and `_line`."""
    mentions: list[tuple[int, int]]
    """The row and line of the first good records that stay although they have a distinctive value."""
    is_touched: bool
    """Whether anything has to go: a record, or other text that has a distinctive value."""
    scan: Scan = field(repr=False)
    manifest: CopyManifest = field(repr=False)
    """Of earlier erasures."""
    root: Unpacked = field(repr=False)
    files: list[Unpacked] = field(repr=False)
    changes: dict[Identity, Change] = field(repr=False)
    opened: Opened = field(repr=False)


def examine(pipeline: Pipeline, raw: Path, lineage: Lineage, matcher: Matcher, scratch: Path) -> Examined:
    """Reads the whole file, even if it fails. Raises `Unreadable` if it cannot be parsed and may hold the person."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    try:
        opened = decrypted(pipeline, raw, folder)
    except BadFile as error:
        raise Unreadable(str(error)) from None
    scanned = scan(pipeline, opened.path, lineage, matcher, folder)
    manifest = scanned.copy.manifest if scanned.copy else CopyManifest(version=1)
    contents = Contents(matcher, pipeline.contract.read, folder)
    root = contents.unpack(scanned.copy.file if scanned.copy else opened.path)
    tables = [found.rows for member in scanned.members.values() for found in member.found]
    has_unchecked = not scanned.is_unpacked and not matcher.all_distinctive and any(contents.files)
    if contents.is_damaged or has_unchecked or scanned.members.keys() - {file.identity for file in contents.files}:
        reason = "it is cut off, damaged, encrypted or too large, or has no member that the feed reads."
        raise Unreadable(reason, bool(tables) or contents.salvage_has_value())
    changes = {}
    try:
        for file in contents.files:
            member, known = scanned.members.get(file.identity), manifest.of(file.identity)
            change = change_of_read(file, member, scanned) if member else change_of_unread(file, scanned)
            if change and not member and known and known.stored_as != "lines":
                raise Unreadable("a member that is not read has the value, and its records are numbered.", True)
            if change:
                changes[file.identity] = change
    except Unreadable as error:
        raise Unreadable(
            error.reason, error.has_the_person or bool(tables or changes) or contents.salvage_has_value()
        ) from None
    except (BadFile, pa.ArrowException, *UNPACK_ERRORS) as error:
        if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno):
            raise
        raise Unreadable("a part of it is damaged.", bool(tables) or contents.salvage_has_value()) from None
    tables += [table for change in changes.values() for table in change.unsplit]
    gaps = (record for member in manifest.members for record in member.erased)
    kept = {(name, value.text or "") for record in gaps for name, value in record.values.items()}
    is_in_gaps = any(has_value(text, matcher.for_kept(name)) for name, text in kept)
    is_touched = bool(tables or changes) or contents.has_value or is_in_gaps
    records = scanned.records_of(tables)
    return Examined(records, scanned.mentions, is_touched, scanned, manifest, root, contents.files, changes, opened)
