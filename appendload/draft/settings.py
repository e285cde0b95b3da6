"""Writes the settings that a feed and a supplier have in common."""

import math
import re
from datetime import UTC
from typing import Any

from appendload.config.patterns import time_in_path
from appendload.draft.columns import SampledColumn
from appendload.draft.config_text import ConfigText
from appendload.draft.fetch import SampledFiles
from appendload.draft.rule import SuggestedRule
from appendload.draft.sample import SAMPLE_ROWS, Sample
from appendload.rule import name as sql_name
from appendload.text import counted, shown, some

CONVENTIONS = {"date_order": '"dmy" or "mdy"', "decimal": '"." or ","'}


def time_doubt(sampled: SampledFiles) -> str:
    pattern, files = sampled.pattern, sampled.files
    if not pattern:
        return "The names have no time in them, so files are ordered by when they were modified."
    if lacking := [file for file in files if not time_in_path(pattern, file, UTC)]:
        return f"These lack the pattern and will fail: {some(lacking, 3)}."
    if len(re.findall("(?:19|20)[0-9]{2}-?[01][0-9]-?[0-3][0-9]", files[-1])) > 1:
        return "The names have two dates. This is the last; it must be the one that says when the file was made."
    return "" if pattern.startswith(("%Y", "year")) else "Make sure that the day and the month are in this order."


def write_sample_doubt(draft: ConfigText, samples: list[Sample]) -> None:
    if any(sample.truncated for sample in samples):
        draft.doubt("sample", f"Only about the first {SAMPLE_ROWS:,} rows of each file were read.")


def write_mode(draft: ConfigText, rule: SuggestedRule) -> None:
    draft.set("mode", rule.mode, rule.mode_doubt)
    draft.set("window", rule.window)
    draft.set("scope", rule.scope)


def read_settings(draft: ConfigText, samples: list[Sample], columns: list[SampledColumn]) -> dict[str, Any]:
    """The `read` table, but for the `CONVENTIONS`. Only its doubts are written."""
    read: dict[str, Any] = {}
    if nulls := sorted(set().union(*(column.inferred.nulls for column in columns))):
        read["nulls"] = nulls
        draft.doubt("read.nulls", f"{some(map(shown, nulls))} among numbers or dates was taken for null.")
    if footers := {sample.footer[:20]: sample.file for sample in samples if sample.footer}:
        read["footer"] = "^(?:" + "|".join(map(re.escape, footers)) + ")"
        draft.doubt("read.footer", f"{some(footers.values(), 2)} ends with lines that do not look like data.")
    if short := [sample.file for sample in samples if sample.short_rows]:
        read["short_rows"] = "pad"
        draft.doubt("read.short_rows", f"{some(short, 2)} has rows with too few cells. This fills them with nulls.")
    return read


def write_max_bad_rows(draft: ConfigText, samples: list[Sample]) -> None:
    bad = max(samples, key=lambda sample: sample.bad_rows / (sample.rows + sample.bad_rows))
    if share := math.ceil(100 * bad.bad_rows / (bad.rows + bad.bad_rows)):
        rows = f"{bad.file} has {counted(bad.bad_rows, 'row')} that cannot be split into its columns."
        draft.set("max_bad_rows", f"{share}%", f"{rows} This lets the rest load.")


def write_column(draft: ConfigText, column: SampledColumn, aliases: list[str], optional: bool, doubt: str) -> None:
    settings = {"type": column.inferred.type, "aliases": aliases, "optional": optional}
    given = {name: value for name, value in settings.items() if value}
    if not doubt and all(values.null_count == len(values) for values in column.inferred.values):
        doubt = "It is empty in every sampled file, so its type is unknown."
    draft.set(column.name, given if len(given) > 1 else column.inferred.type, doubt)


def write_day_column(draft: ConfigText, rule: SuggestedRule) -> None:
    if rule.day_of:
        draft.set(rule.key[0], {"type": "date", "expr": f"{sql_name(rule.day_of)}::date"})
