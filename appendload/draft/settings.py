"""Writes the settings that a feed and a supplier have in common."""

import math
import re
from collections import Counter
from datetime import UTC
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config.patterns import time_in_path
from appendload.draft.columns import SampledColumn
from appendload.draft.config_text import ConfigText
from appendload.draft.fetch import SampledFiles
from appendload.draft.meaning import LIKE_A_QUANTITY, LIKE_MONEY
from appendload.draft.number_types import FINEST, WIDEST, finest_money_type
from appendload.draft.revisions import find_revision
from appendload.draft.rule import SuggestedRule
from appendload.draft.sample import SAMPLE_ROWS, Sample
from appendload.draft.types import with_nulls
from appendload.rule import name as sql_name
from appendload.text import counted, shown, some

CONVENTIONS = {"date_order": '"dmy" or "mdy"', "decimal": '"." or ","'}
_CHOICES = {"date_order": {"dmy", "mdy"}, "decimal": {".", ","}}
_MOST_BAD_PERCENT = 5
_TEXT_NULLS = ["NULL", "null", "(null)", "\\N", "<NA>", "#N/A"]  # NA and None can be real text.


def shown_by(columns: list[SampledColumn]) -> dict[str, str]:
    """Each convention on which all the evidence in the columns agrees."""
    evidence = set().union(*(column.inferred.evidence for column in columns))
    return {setting: min(evidence & choices) for setting, choices in _CHOICES.items() if len(evidence & choices) == 1}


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


def write_revision(draft: ConfigText, files: list[str]) -> None:
    pattern, resent = find_revision(files)
    if pattern:
        older, newer = map(shown, resent[0][-2:])
        draft.set("revision", pattern, f"This takes {newer} for a resend of {older}. If they are parts, remove it.")


def write_control(draft: ConfigText, control: dict[str, Any]) -> None:
    if control:
        doubt = "The figures in the trailer agree with the rows. A file whose trailer is missing or differs fails."
        draft.set("control", control, doubt)


def write_max_bad_rows(draft: ConfigText, samples: list[Sample], columns: list[SampledColumn]) -> None:
    """Allows bad rows only if they are few. One file among others counts only for stray delimiters in under 1%."""
    counts = {}
    for sample in samples:
        cells = {fault.place for column in columns for fault in column.inferred.faults.get(sample, ())}
        if (sample.bad_rows or cells) and not sample.is_cut:
            counts[sample] = sample.bad_rows + len(cells)
    shares = {sample: math.ceil(100 * count / (sample.rows + sample.bad_rows)) for sample, count in counts.items()}
    few = {sample: share for sample, share in shares.items() if share <= _MOST_BAD_PERCENT}
    if not few:
        return
    worst = max(few, key=few.__getitem__)
    is_usual = len(few) > 1 or len(samples) == 1
    if is_usual or (few[worst] == 1 and counts[worst] == worst.bad_rows):
        found = f"{worst.file} has {counted(counts[worst], 'bad row')}"
        doubt = (
            f"{found}. This loosens a check: up to {few[worst]}% of a file's rows may be refused, and the rest load."
        )
        draft.set("max_bad_rows", f"{few[worst]}%", doubt)
    else:
        draft.suggest("max_bad_rows", f"{few[worst]}%", "Lets the good rows of a file with a few bad ones load.")


def write_text_nulls(draft: ConfigText, columns: list[SampledColumn]) -> None:
    """Gives every text column the spellings of null that the files clearly use."""
    marks = pa.array(_TEXT_NULLS)
    counts: Counter[str] = Counter()
    for column in columns:
        texts = pa.chunked_array([column.samples[at].texts[header] for at, header in column.headers.items()])
        counts.update(texts.filter(pc.is_in(texts, marks))[:100].to_pylist())
    texts_columns = [column for column in columns if column.inferred.type == "string"]
    if texts_columns and (nulls := [mark for mark in _TEXT_NULLS if counts[mark] > 1]):
        for column in texts_columns:
            with_nulls(column.inferred, nulls)
        draft.doubt(
            "nulls", f"The files write {some(map(shown, nulls))} for null, so each text column has that in nulls."
        )


def widen_money(columns: list[SampledColumn]) -> None:
    """Where some money has many places, as in a cloud bill, the other money and the quantities soon will too."""
    if finest := finest_money_type({column.name: column.inferred.type for column in columns}):
        for column in columns:
            is_figure = LIKE_MONEY.match(column.name) or LIKE_A_QUANTITY.search(column.name)
            if is_figure and _is_empty(column):
                column.inferred.type, column.inferred.settings = finest, {}
            elif is_figure and re.match("int|decimal", column.inferred.type) and column.inferred.type != FINEST:
                largest = pc.max(pc.abs(pa.chunked_array(column.inferred.values))).as_py()
                column.inferred.type = finest if largest < 10**7 else WIDEST


def write_column_doubts(draft: ConfigText, columns: list[SampledColumn], optional: list[SampledColumn]) -> None:
    """The doubts that several columns share."""
    if optional:
        names = some((column.name for column in optional), 100)
        draft.doubt(
            "optional", f"Some files lack these, so they are optional, and no file fails for lacking them: {names}."
        )
    if empty := [column.name for column in columns if _is_empty(column)]:
        draft.doubt("types", f"These are empty in every sampled file, so their types are guesses: {some(empty, 100)}.")
    if cut := [column.name for column in columns if column.inferred.settings.get("truncate")]:
        draft.doubt("truncate", f"These have digits past the microsecond, which truncate drops: {some(cut, 100)}.")
    for phrase in dict.fromkeys(phrase for sample in columns[0].samples for phrase in sample.left_out):
        draft.doubt("columns", f"This leaves out {phrase}.")


def _is_empty(column: SampledColumn) -> bool:
    return all(values.null_count == len(values) for values in column.inferred.values)


def write_column(
    draft: ConfigText, column: SampledColumn, aliases: list[str], optional: bool, doubt: str, key: list[str]
) -> None:
    kind, own = column.inferred.type, column.inferred.settings
    if kind == "string" and _is_empty(column) and LIKE_MONEY.match(column.name):
        kind, own = WIDEST, {}
    doubts = [doubt, column.inferred.doubt]
    if "" in aliases:
        doubts.append("Its header cell is blank. Give it a name, or remove it.")
    if re.fullmatch("[0-9]{5,}", column.name):
        doubts.append("Its header is a number. If that line is no header, give init --read header=false and skip.")
    if "formats" in own:
        doubts.append("It has two-digit years. Make sure that day, month and year are in this order.")
    is_blank_key = column.name in key and any(
        values.null_count > len(column.inferred.faults.get(column.samples[number], ()))
        for number, values in zip(column.headers, column.inferred.values, strict=True)
    )
    settings = {"type": kind, "aliases": aliases, "optional": optional, "nullable": is_blank_key, **own}
    given = {name: value for name, value in settings.items() if value}
    draft.set(column.name, given if len(given) > 1 else kind, " ".join(filter(None, doubts)))


def write_day_column(draft: ConfigText, rule: SuggestedRule) -> None:
    if rule.day_of:
        draft.set(rule.key[0], {"type": "date", "expr": f"{sql_name(rule.day_of)}::date"})
