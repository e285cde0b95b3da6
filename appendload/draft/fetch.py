"""Chooses the files to sample, and fetches them."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC
from pathlib import Path

from appendload.config.patterns import time_in_path
from appendload.draft.rule import time_pattern
from appendload.draft.sample import Sample, take_sample
from appendload.load.faults import BadFile
from appendload.sources.base import NotCopied, Source, SourceFile
from appendload.text import printable

_FILES, _BYTES = 40, 500 << 20
# Suppliers share these. Each one that is sampled gets a few files, as fewer could not show its mode.
_SUPPLIERS, _SHARED_FILES, _FEW_FILES = 200, 240, 3


@dataclass(eq=False)
class SampledFiles:
    """The files of one supplier, or of a feed that has no suppliers."""

    supplier: str | None
    files: list[str]
    pattern: str | None
    """Of the time in their names."""
    samples: list[Sample] = field(default_factory=list)
    """Oldest first."""
    unread: list[str] = field(default_factory=list)
    """A sentence for each file that could not be sampled."""


def _chosen(listed: list[SourceFile], most_files: int, most_bytes: int) -> list[SourceFile]:
    """The files to sample: the newest few, which show how files overlap, and older ones, which show changes."""
    size = max(sum(one.size for one in listed) // len(listed), 1)
    count = max(min(most_files, most_bytes // size), 2)
    if len(listed) <= count or most_files < 2 * _FEW_FILES:
        return listed[-count:]
    newest = count * 2 // 3
    older = listed[:-newest]
    return older[:: math.ceil(len(older) / (count - newest))] + listed[-newest:]


def sample_files(source: Source, listed: list[SourceFile], scratch: Path) -> list[SampledFiles]:
    """One result for each supplier, by name. Those past the limits have neither `samples` nor `unread`."""
    by_supplier: dict[str | None, list[SourceFile]] = defaultdict(list)
    for one in sorted(listed, key=lambda one: one.supplier or ""):
        by_supplier[one.supplier].append(one)
    sharing = min(len(by_supplier), _SUPPLIERS)
    most_files = min(max(_SHARED_FILES // sharing, _FEW_FILES), _FILES)
    found, fetched_bytes = [], 0
    for number, (supplier, own) in enumerate(by_supplier.items()):
        files = list(dict.fromkeys(one.file for one in own))
        pattern = time_pattern(files)
        found.append(sampled := SampledFiles(supplier, files, pattern))
        if number >= _SUPPLIERS or (number >= 2 and fetched_bytes > 2 * _BYTES):
            continue
        own.sort(key=lambda one: (pattern and time_in_path(pattern, one.file, UTC)) or one.modified)
        for one in _chosen(own, most_files, _BYTES // sharing):
            fetched_bytes += one.size
            try:
                fetched = source.fetch(one, scratch / one.delivery)
                sampled.samples.append(take_sample(one.file, fetched.path, scratch))
            except (BadFile, NotCopied) as error:
                sampled.unread.append(printable(f"{one.file} could not be sampled: {error}"))
    return found
