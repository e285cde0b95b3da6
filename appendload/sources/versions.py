"""Works out which listed files the ledger lacks, and where each ranks among the versions of its path."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from appendload import times
from appendload.ledger import DeliveryEntry
from appendload.sources.base import SourceFile
from appendload.text import shown

_SEQUENCE_STEP = 1000  # Leaves room for an older version that comes to light later.


def unseen_versions(
    listed: list[SourceFile], copied: list[DeliveryEntry], warn: Callable[[str], None]
) -> list[SourceFile]:
    """The files that the ledger lacks. Each gets a `sequence` that keeps the order of versions with one modified time.

    It ranks after those that have since gone from the source, and before any later one that the ledger has.
    """
    listed_ids = {one.delivery for one in listed}
    known_sequences = {entry["delivery"]: entry["sequence"] for entry in copied}
    # A file keeps its `_file` when `source` is widened, or its corrections would not replace it.
    file_of = {entry["source_key"]: entry["file"] for entry in copied}
    gone_versions: dict[str, list[DeliveryEntry]] = defaultdict(list)
    for entry in copied:
        if entry["delivery"] not in listed_ids:
            gone_versions[entry["file"]].append(entry)

    unseen = []
    next_sequence: dict[tuple[str, str], int] = {}  # That of the version after this one, by path and modified time.
    for one in reversed(listed):
        file, modified = file_of.get(one.source_key, one.file), times.iso(one.modified)
        if one.delivery in known_sequences:
            next_sequence[file, modified] = known_sequences[one.delivery]
            continue
        gone = gone_versions[file]
        if any(entry["modified_at"] > modified for entry in gone):
            warn(
                f"the modified time of {shown(file, 200)} went backwards, so this version ranks before one "
                "that the lake already has. If it should win, retract that one."
            )
        if gone and one.source_key not in file_of:
            warn(
                f"{shown(one.source_key, 200)} counts as a new version of {shown(gone[0]['source_key'], 200)}, "
                "since both have the same path below their source."
            )
        floor = max((entry["sequence"] for entry in gone if entry["modified_at"] == modified), default=0)
        sequence = floor + (one.sequence + 1) * _SEQUENCE_STEP
        if (file, modified) in next_sequence:
            sequence = min(sequence, next_sequence[file, modified] - 1)
        next_sequence[file, modified] = sequence
        unseen.append(replace(one, file=file, sequence=sequence))
    return unseen[::-1]
