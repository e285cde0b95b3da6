"""Works out which listed files the ledger lacks, and where each ranks among the versions of its path."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from appendload import hashes, times
from appendload.ledger import DeliveryEntry
from appendload.sources.base import SourceFile
from appendload.store import StoredObject
from appendload.text import shown

SEQUENCE_STEP = 1000  # Leaves room for an older version that comes to light later.


def delivery_id(source_key: str, item: StoredObject, owner: str | None, with_version: bool = False) -> str:
    """Two suppliers' own sources can have the same key, so there the supplier is part of the id."""
    identity = [source_key, times.iso(item.modified), item.size, item.etag]
    return hashes.of_value(
        identity + ([item.version] if with_version else []) + ([{"supplier": owner}] if owner else []), 20
    )


def with_ids_in_ledger(listed: list[SourceFile], copied: list[DeliveryEntry]) -> list[SourceFile]:
    """Files that were copied before their supplier had this source or this name keep the ids that they got then."""
    known = {entry["delivery"] for entry in copied}
    listed_ids = {file.delivery for file in listed}
    earlier: dict[tuple[object, ...], list[str]] = defaultdict(list)
    for entry in sorted(copied, key=lambda entry: entry["sequence"]):
        if entry["delivery"] not in listed_ids:
            earlier[entry["source_key"], entry["modified_at"], entry["size"], entry.get("etag")].append(
                entry["delivery"]
            )
    found = []
    for file in listed:
        ids = earlier.get((file.source_key, times.iso(file.modified), file.size, file.handle.etag))
        found.append(replace(file, delivery=ids.pop(0)) if ids and file.delivery not in known else file)
    return found


def unseen_versions(
    listed: list[SourceFile], copied: list[DeliveryEntry], warn: Callable[[str], None]
) -> list[SourceFile]:
    """The files that the ledger lacks. Each gets a `sequence` that keeps the order of versions with one modified time.

    It ranks after those that have since gone from the source, and before any later one that the ledger has.
    """
    listed_ids = {file.delivery for file in listed}
    known_sequences = {entry["delivery"]: entry["sequence"] for entry in copied}
    # A file keeps its `_file` when `source` is widened, or its corrections would not replace it.
    file_of = {entry["source_key"]: entry["file"] for entry in copied}
    gone_versions: dict[str, list[DeliveryEntry]] = defaultdict(list)
    for entry in copied:
        if entry["delivery"] not in listed_ids:
            gone_versions[entry["file"]].append(entry)

    unseen = []
    next_sequence: dict[tuple[str, str], int] = {}  # That of the version after this one, by path and modified time.
    for source_file in reversed(listed):
        file, modified = file_of.get(source_file.source_key, source_file.file), times.iso(source_file.modified)
        if source_file.delivery in known_sequences:
            next_sequence[file, modified] = known_sequences[source_file.delivery]
            continue
        gone = gone_versions[file]
        if any(entry["modified_at"] > modified for entry in gone):
            warn(
                f"the modified time of {shown(file, 200)} went backwards, so this version ranks before one "
                "that the lake already has. If it should win, retract that one."
            )
        if gone and source_file.source_key not in file_of:
            warn(
                f"{shown(source_file.source_key, 200)} counts as a new version of {shown(gone[0]['source_key'], 200)}, "
                "since both have the same path below their source."
            )
        floor = max((entry["sequence"] for entry in gone if entry["modified_at"] == modified), default=0)
        sequence = floor + (source_file.sequence + 1) * SEQUENCE_STEP
        if (file, modified) in next_sequence:
            sequence = min(sequence, next_sequence[file, modified] - 1)
        next_sequence[file, modified] = sequence
        unseen.append(replace(source_file, file=file, sequence=sequence))
    return unseen[::-1]
