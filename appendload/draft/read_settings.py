"""Drafts the `read` table from what the samples needed."""

from itertools import islice
from typing import Any

from appendload.draft.columns import SampledColumn
from appendload.draft.config_text import ConfigText
from appendload.draft.fetch import SampledFiles
from appendload.draft.sampling import any_of, list_columns
from appendload.text import counted, shown, some

_SAID_OF = {
    "header": "The first row looks like a record, so columns are read by position. Rename them, but keep their order.",
    "unpivot": (
        "The headers look like periods, so each cell under one is a row. Rename the two new columns. "
        'If a header can change, as "2025 (provisional)" does, both stay current unless the feed is a snapshot.'
    ),
}
_ONE_COLUMN = (
    "The files seem to have one column. If they have more, give init --read delimiter=VALUE, or --read widths=3,4 for "
    "fixed-width text."
)


def _needed(draft: ConfigText, sampled: SampledFiles) -> dict[str, Any]:
    """The settings without which some sample could not be read."""
    read: dict[str, Any] = {}
    for sample in reversed(sampled.samples):
        for name in sorted(sample.read.keys() - sampled.given.keys() - read.keys()):
            read[name] = sample.read[name]
            cause = f"Without it, {sample.file} says: {sample.asked[name]}" if sample.asked.get(name) else ""
            doubt = f"This sets {name} to {shown(read[name])}. {cause}".strip()
            draft.doubt(f"read.{name}", _SAID_OF.get(name, doubt))
    if "encoding" in read:
        texts = (text for sample in sampled.samples for column in sample.texts.values() for text in column[:2000])
        examples = islice((text.as_py() for text in texts if text.is_valid and not text.as_py().isascii()), 5)
        draft.doubt("read.encoding", f"Make sure that these are spelled right: {some(map(shown, examples))}.")
    for name in ("records", "sheet"):
        found = {str(sample.notes.detected.get(name) or "") for sample in sampled.samples}
        if len(found) != 1 or not all(found) or name in read | sampled.given:
            continue
        if name == "records":
            read[name] = found.pop()
        # Naming a lone sheet would only make a renamed one fail.
        elif others := sampled.samples[-1].notes.detected.get("unread_sheets"):
            read[name] = found.pop()
            draft.doubt("read.sheet", f"This reads {shown(read[name])}, and not {some(map(shown, others))}.")
    if len(sampled.columns) == 1 and "delimiter" in sampled.samples[-1].notes.detected:
        draft.doubt("read", _ONE_COLUMN)
    if lists := list_columns(sampled.samples[-1]):
        outer = (read | sampled.given).get("records")
        path = shown(f"{outer}.{lists[0]}" if outer else lists[0])
        advice = f"For a row for each, give init --read records={path}."
        draft.doubt(
            "read.records",
            f"{shown(lists[0])} holds records, and stays JSON text. {advice}",
        )
    return read


def read_settings(draft: ConfigText, sampled: SampledFiles, columns: list[SampledColumn]) -> dict[str, Any]:
    """The `read` table, but for `date_order`, `decimal` and what the user gave. Only its doubts are written."""
    samples, read = sampled.samples, _needed(draft, sampled)
    given = sampled.given.get("nulls", [])
    if nulls := sorted(set().union(*(column.inferred.nulls for column in columns)) - set(given)):
        read["nulls"] = [*given, *nulls]
        draft.doubt("read.nulls", f"{some(map(shown, nulls))} among numbers or dates was taken for null.")
    footers = [footer[1] for sample in samples if (footer := sample.notes.layout.footer)]
    skips = [pattern for sample in samples for pattern in sample.notes.layout.skips]
    for name, patterns in (("footer", footers), ("skip", skips)):
        asked = [sample.read[name] for sample in samples if name in sample.asked]
        if patterns and name not in read | sampled.given:
            draft.doubt(f"read.{name}", "This fits the totals and remarks that were left out of the sampled files.")
        if (asked or patterns) and sampled.given.get(name) != "":
            read[name] = any_of(filter(None, [*(asked or [sampled.given.get(name, "")]), *patterns][:20]))
    short = [sample for sample in samples if sample.short_rows]
    if len(short) > 1 or (short and len(samples) == 1):
        read["short_rows"] = "pad"
        found = f"{short[-1].file} has {counted(short[-1].short_rows, 'row')} with too few cells"
        draft.doubt("read.short_rows", f"{found}. short_rows loosens a check: it fills such rows with nulls.")
    return read
