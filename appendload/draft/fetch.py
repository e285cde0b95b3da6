"""Chooses the files to sample, and fetches and samples them."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC
from pathlib import Path
from typing import Any

from appendload.config.patterns import time_in_path
from appendload.draft.agreement import agreeing, lacks_header
from appendload.draft.columns import SampledColumn
from appendload.draft.given import with_options
from appendload.draft.periods import with_periods_as_rows
from appendload.draft.rule import time_pattern
from appendload.draft.sample import Sample
from appendload.draft.sampling import NoRows, take_sample
from appendload.formats.faults import BadFile, Notes
from appendload.formats.pgp.decryption import Decryption
from appendload.sources.base import NotCopied, Source, SourceFile
from appendload.store import Archived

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
    fetched: list[tuple[str, Path]] = field(default_factory=list)
    """The name and local copy of each file that was chosen, oldest first."""
    given: dict[str, Any] = field(default_factory=dict)
    """The `read` settings that were not found from these files."""
    columns: list[SampledColumn] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)
    """By file, why it could not be sampled."""
    odd: dict[str, str] = field(default_factory=dict)
    """By file, how it differs from the others."""

    @property
    def samples(self) -> list[Sample]:
        """Of the files that agree, oldest first."""
        return self.columns[0].samples if self.columns else []


def _why_unread(error: Exception) -> str:
    if not isinstance(error, BadFile):
        return str(error)
    line = f"line {error.line}: " if error.line else ""
    return with_options(f"{line}{error}", (fix.setting for fix in error.fixes))


def _chosen(listed: list[SourceFile], most_files: int, most_bytes: int) -> list[SourceFile]:
    """The files to sample: the newest few, which show how files overlap, and older ones, which show changes."""
    size = max(sum(file.size for file in listed) // len(listed), 1)
    count = max(min(most_files, most_bytes // size), 2)
    if len(listed) <= count or most_files < 2 * _FEW_FILES:
        return listed[-count:]
    newest, oldest = count * 2 // 3 - count // 10, count // 10  # A feed's layout changes most in its first days.
    older = listed[oldest:-newest]
    return listed[:oldest] + older[:: math.ceil(len(older) / (count - newest - oldest))] + listed[-newest:]


def fetch_files(source: Source, listed: list[SourceFile], scratch: Path, folder: Path) -> list[SampledFiles]:
    """One result for each supplier, by name, with no samples yet. Those past the limits have nothing `fetched`.

    The keys that decrypt the files are looked for in `folder`.
    """
    decryption = Decryption(source.feed.contract, folder)
    by_supplier: dict[str | None, list[SourceFile]] = defaultdict(list)
    for file in sorted(listed, key=lambda source_file: source_file.supplier or ""):
        by_supplier[file.supplier].append(file)
    sharing = min(len(by_supplier), _SUPPLIERS)
    most_files = min(max(_SHARED_FILES // sharing, _FEW_FILES), _FILES)
    found, fetched_bytes = [], 0
    for number, (supplier, own) in enumerate(by_supplier.items()):
        files = list(dict.fromkeys(file.file for file in own))
        pattern = time_pattern(files)
        found.append(sampled := SampledFiles(supplier, files, pattern))
        if number >= _SUPPLIERS or (number >= 2 and fetched_bytes > 2 * _BYTES):
            continue
        own.sort(key=lambda file: (pattern and time_in_path(pattern, file.file, UTC)) or file.modified)
        for file in _chosen(own, most_files, _BYTES // sharing):
            fetched_bytes += file.size
            try:
                (place := scratch / file.delivery).mkdir(exist_ok=True)
                raw = source.fetch(file, place / "raw").path
                sampled.fetched.append((file.file, decryption.to_load(decryption.open(raw, place), Notes())))
            except (NotCopied, Archived, BadFile) as error:
                sampled.unread[file.file] = _why_unread(error)
    return found


def sample_files(fetched: SampledFiles, scratch: Path, read: dict[str, Any]) -> SampledFiles:
    """A copy with the samples and columns of the files that agree, read with the settings `read`."""
    sampled = replace(fetched, unread=dict(fetched.unread), given=read)
    samples, as_wide = [], {name: value for name, value in read.items() if name != "unpivot"}
    for file, path in fetched.fetched:
        try:
            samples.append(with_periods_as_rows(take_sample(file, path, scratch, as_wide), read.get("unpivot")))
        except NoRows:
            continue
        except BadFile as error:
            sampled.unread[file] = _why_unread(error)
    if samples and "header" not in read and all(map(lacks_header, samples)):
        return replace(sample_files(fetched, scratch, read | {"header": False}), given=read)
    if samples:
        sampled.columns, sampled.odd = agreeing(samples)
    return sampled
