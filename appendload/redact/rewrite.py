"""Writes the raw copy that replaces one with erased records, and proves it before it is used."""

import tempfile
from collections.abc import Collection
from enum import Enum, auto
from pathlib import Path

import pyarrow as pa

from appendload.formats.faults import BadFile
from appendload.load import Lineage, Pipeline
from appendload.redact.changes import as_records
from appendload.redact.containers import pack
from appendload.redact.erased_copy import CopyManifest, reading_hash, write_copy
from appendload.redact.examine import Examined, Unreadable, examine
from appendload.redact.matcher import Matcher
from appendload.redact.proof import keeps_the_others
from appendload.redact.remains import remains_of, with_sheet_names, without_values


class _Way(Enum):
    """In the order in which they are tried."""

    OWN_FORMAT = auto()
    PINNED_LAYOUT = auto()
    RECORDS = auto()


def without_records(
    pipeline: Pipeline,
    raw: Path,
    lineage: Lineage,
    matcher: Matcher,
    examined: Examined,
    kept_columns: Collection[str],
    scratch: Path,
) -> Path:
    """The replacement for `raw`, which `examined` describes. Erased records keep their values of `kept_columns`.

    Raises `Unreadable` unless the replacement has the same outcome, the same other records, and nothing left to erase.
    """
    for way in _Way:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        try:
            manifest, file = _rewritten(examined, kept_columns, way, folder)
            copy = write_copy(manifest, file, folder / "erased.zip")
            after = examine(pipeline, copy, lineage, matcher, folder)
            if examined.scan.fails and not after.scan.fails:
                manifest.fails_under.append(reading_hash(pipeline.contract))
                after = examine(pipeline, write_copy(manifest, file, copy), lineage, matcher, folder)
        except (Unreadable, BadFile, UnicodeError, pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError):
            continue
        if after.scan.fails == examined.scan.fails and keeps_the_others(examined, after):
            if sealed := pipeline.decryption.sealed_like(examined.opened, copy):
                return sealed
            raise Unreadable(
                "no key in decrypt.key_file can encrypt and sign it again. Add one that has not expired.", True
            )
    raise Unreadable("it cannot be written again without them so that its other records stay as they are.", True)


def _rewritten(examined: Examined, kept: Collection[str], way: _Way, folder: Path) -> tuple[CopyManifest, Path]:
    scan, replaced, keys = examined.scan, {}, set[str]()
    manifest = CopyManifest(version=1, fails_under=list(examined.manifest.fails_under))
    for number, file in enumerate(examined.files):
        member, change = scan.members.get(file.identity), examined.changes.get(file.identity)
        remains = (known := examined.manifest.of(file.identity)) and known.model_copy(deep=True)
        if change and member:
            # Records could not keep the other sheets of a workbook, or the types of Parquet.
            if way is _Way.RECORDS and not member.error and change.stored_as == "lines" and len(change.sheets) < 2:
                change = as_records(file, member, scan)
            remains = remains_of(member, change, scan, kept, keys, pins_layout=way is not _Way.OWN_FORMAT)
        if change:
            replaced[file.identity] = change.write(folder / f"member{number}")
        if remains:
            remains.name, remains.repeat = file.new_identity
            remains.erased = [without_values(record, scan.matcher) for record in remains.erased]
            manifest.members.append(with_sheet_names(remains, change.sheets if change else {}))
    return manifest, pack(examined.root, replaced, folder)
