"""Tries a drafted feed on the files that were sampled."""

from dataclasses import dataclass, field
from pathlib import Path

from appendload import times
from appendload.config import Feed
from appendload.draft.fetch import SampledFiles
from appendload.draft.given import with_options
from appendload.load import Lineage, Pipeline

_TRIED_BYTES = 250 << 20


@dataclass
class DraftTrial:
    files_tried: int = 0
    rows_loaded: int = 0
    rows_refused: int = 0
    errors: dict[str, str] = field(default_factory=dict)
    """By file."""
    warnings: list[str] = field(default_factory=list)
    """Those of the first file that has any."""


def try_draft(feed: Feed, everyone: list[SampledFiles], scratch: Path) -> DraftTrial:
    """Converts each fetched file as a run would, unless it is very large. Nothing is written outside `scratch`."""
    trial, now = DraftTrial(), times.now()
    for sampled in everyone:
        tried = [(file, path) for file, path in sampled.fetched if path.stat().st_size <= _TRIED_BYTES]
        if not tried:
            continue
        contract = feed.of(sampled.supplier).contract
        pipeline = Pipeline(contract.changed(decrypt=None), scratch)  # The samples are decrypted already.
        for file, path in tried:
            result = pipeline.convert(
                path, Lineage("", file, contract.time_of(file, file, now), sampled.supplier), scratch
            )
            trial.files_tried += 1
            trial.rows_loaded += result.rows
            trial.rows_refused += result.rejected_rows
            if result.error:
                fixes = result.refusal["fixes"] if result.refusal else []
                trial.errors[file] = with_options(result.error, (fix["setting"] for fix in fixes))
                continue
            if result.notes.warnings and not trial.warnings:
                trial.warnings = [f"{file}: {warning}" for warning in result.notes.warnings]
    return trial
