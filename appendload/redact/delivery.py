"""Loads a delivery with the feed's erasures applied."""

from dataclasses import replace
from pathlib import Path

from appendload.ledger import OutcomeEntry
from appendload.load import Converted, Pipeline
from appendload.load.delivery import DeliveryLoad
from appendload.redact.copy_conversion import convert_raw_copy
from appendload.redact.erasures import Erasures, RedactedFile
from appendload.text import counted, printable


def redacted_raw_copy(load: DeliveryLoad, pipeline: Pipeline, erasures: Erasures | None, scratch: Path) -> RedactedFile:
    """The delivery's stored copy, without the records that a sweep has yet to take out of it."""
    raw = load.fetch_raw_copy(scratch)
    if not erasures or not raw:
        return RedactedFile(raw, len(erasures.entries) if erasures else 0)
    redacted = erasures.redact(pipeline, raw, load.lineage, load.copied["source_key"], scratch)
    # If the stored copy still has erased records, 0 makes a sweep look at it.
    return replace(redacted, erasures=0) if redacted.is_rewritten else redacted


def load_delivery(load: DeliveryLoad, pipeline: Pipeline, file: RedactedFile, scratch: Path) -> OutcomeEntry:
    """Converts the file and records the outcome. Returns the load or failure entry."""
    if "listed_size" in (copied := load.copied):
        error = (
            f"{copied['file']}: it came with {copied['size']:,} bytes in place of {copied['listed_size']:,}, and the "
            f"server no longer has it. Those are kept as {copied['raw']}. Ask the supplier to send it again. "
            "Nothing was loaded from it."
        )
        return load.record(Converted(error=printable(error)), {"erasures": file.erasures} if file.erasures else {})
    result = convert_raw_copy(pipeline, file.path, load.lineage, scratch) if file.path else Converted()
    if left_out := result.rows - result.stored_rows:
        result.notes.warn(f"{counted(left_out, 'row')} left out, because of an erasure.")
    if not result.error and (file.unreadable or not file.path):
        result = Converted(
            error=printable(f"{load.copied['file']}: {_why_not_loaded(file)} Nothing was loaded from it.")
        )
    return load.record(result, {"erasures": file.erasures} if file.erasures else {})


def _why_not_loaded(file: RedactedFile) -> str:
    if file.unreadable:
        return (
            f"it may hold erased records, and they cannot be taken out: {file.unreadable} "
            "Ask the supplier for a corrected file, or retract this one."
        )
    return (
        "it has no raw copy: that has expired, or was dropped because of an erasure. "
        "Ask the supplier to send the file again, or retract this one."
    )
