"""Drafts the `read` table from what the samples needed."""

from typing import Any

from appendload.draft.columns import SampledColumn
from appendload.draft.config_text import ConfigText
from appendload.draft.fetch import SampledFiles
from appendload.draft.non_records import label_pattern
from appendload.draft.sample import Sample
from appendload.draft.sampling import list_columns
from appendload.text import counted, shown, some

_REASONS = {
    "header": "The first row looks like a record, so columns are read by position. Rename them, but keep their order.",
    "sheet": "Several sheets have these columns, and all are read. To read one, name it.",
    "footer": "The last row may be a total. This leaves it out, and all that follows.",
    "records": "The records are taken from this array.",
}


def _any_of(lines: list[tuple[str, Sample]]) -> str:
    patterns = list(dict.fromkeys(label_pattern(line, sample.delimiter) for line, sample in lines))[:10]
    return "^" + (patterns[0] if len(patterns) == 1 else f"(?:{'|'.join(patterns)})")


def _needed(draft: ConfigText, sampled: SampledFiles) -> dict[str, Any]:
    """The settings without which some sample could not be read."""
    read: dict[str, Any] = {}
    for sample in reversed(sampled.samples):
        for name in sorted(sample.read.keys() - sampled.given.keys() - read.keys()):
            read[name] = sample.read[name]
            draft.doubt(f"read.{name}", _REASONS.get(name, f"{sample.file} cannot be read without this {name}."))
    for name in ("records", "sheet"):
        found = {str(sample.notes.detected.get(name) or "") for sample in sampled.samples}
        # Pinning a lone sheet would only make a renamed one fail.
        is_a_choice = name == "records" or any(
            "sheet" in text for one in sampled.samples for text in one.notes.warnings
        )
        if len(found) == 1 and all(found) and is_a_choice and name not in read | sampled.given:
            read[name] = found.pop()
    if lists := list_columns(sampled.samples[-1]):
        outer = (read | sampled.given).get("records")
        path = shown(f"{outer}.{lists[0]}" if outer else lists[0])
        advice = f"For a row for each, give init --read records={path}."
        draft.doubt(
            "read.records",
            f"{shown(lists[0])} holds records, and stays JSON text. {advice}",
        )
    return read


def read_settings(
    draft: ConfigText, sampled: SampledFiles, columns: list[SampledColumn], has_control: bool
) -> dict[str, Any]:
    """The `read` table, but for `date_order`, `decimal` and what the user gave. Only its doubts are written."""
    samples, read = sampled.samples, _needed(draft, sampled)
    given = sampled.given.get("nulls", [])
    if nulls := sorted(set().union(*(column.inferred.nulls for column in columns)) - set(given)):
        read["nulls"] = [*given, *nulls]
        draft.doubt("read.nulls", f"{some(map(shown, nulls))} among numbers or dates was taken for null.")
    ends = [(sample.trailer[0], sample) for sample in samples if sample.trailer]
    if ends and "footer" not in sampled.given and (has_control or any(sample.needs_footer for sample in samples)):
        read["footer"] = _any_of(ends)
        line, sample = ends[-1]
        draft.doubt("read.footer", f"{sample.file} ends with lines that do not look like data, from {shown(line)} on.")
    if skipped := [(line, sample) for sample in samples for line in sample.skipped]:
        read["skip"] = _any_of(skipped)
        line, sample = skipped[-1]
        draft.doubt("read.skip", f"{sample.file} has lines that do not look like data, such as {shown(line)}.")
    short = [sample for sample in samples if sample.short_rows]
    if len(short) > 1 or (short and len(samples) == 1):
        read["short_rows"] = "pad"
        found = f"{short[-1].file} has {counted(short[-1].short_rows, 'row')} with too few cells"
        draft.doubt("read.short_rows", f"{found}. short_rows loosens a check: it fills such rows with nulls.")
    return read
