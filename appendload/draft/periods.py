"""Drafts `read.unpivot` for a table that has a column for each period."""

import re
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import plain_name
from appendload.draft.sample import Sample
from appendload.formats.periods import MONTH, YEAR, is_named_like_a_total
from appendload.formats.unpivot import crossed

_REMARK = r"(?: ?[(*].*)?"  # As in "2025 (provisional)".
_PERIODS = {
    "day": rf"{YEAR}([-/.]?)\d\d\1\d\d(?:[ T]00:00:00)?|\d\d?[-/. ](?:\d\d?|{MONTH})[-/. ](?:{YEAR}|\d\d)",
    "period": rf"{YEAR}[-/ ]?(?:[MQWH]?\d\d?|{MONTH})|(?:{MONTH}|[QH]\d)[-/ ]?(?:{YEAR}|\d\d)|{MONTH}|Q[1-4]",
    "year": YEAR,
}


def _has_figures(texts: pa.Array) -> bool:
    return (pc.mean(pc.match_substring_regex(texts, "[0-9]")).as_py() or 0) >= 0.5 or texts.null_count == len(texts)


def _found(texts: dict[str, pa.Array]) -> tuple[dict[str, Any], list[str]] | None:
    """One year or month among other columns says too little, and Q1 over words is a survey's question."""
    headers = list(texts)
    taken = set(map(plain_name, headers))
    for name, pattern in _PERIODS.items():
        periods = [header for header in headers if re.fullmatch(f"(?:{pattern}){_REMARK}", header, re.IGNORECASE)]
        if (
            len(periods) > (name != "day")
            and len(periods) < len(headers)
            and (name != "period" or all(_has_figures(texts[period]) for period in periods))
        ):
            unpivot = {"names": name + "_" * (name in taken), "values": "value_" if "value" in taken else "value"}
            if totals := list(filter(is_named_like_a_total, headers[headers.index(periods[0]) :])):
                unpivot["skip"] = "|".join(map(re.escape, totals))
            return unpivot, periods
    return None


def with_periods_as_rows(sample: Sample, given: dict[str, Any] | None) -> Sample:
    """`given` is the user's own `unpivot`. If no header is a period, that takes all columns but the first."""
    headers = list(sample.texts)
    if not (found := _found(sample.texts) if sample.read.get("header", True) else None) and not given:
        return sample
    unpivot, periods = found or ({}, headers[1:])
    unpivot = {name: value for name, value in (given or unpivot).items() if value}
    left_out = [header for header in headers if re.fullmatch(unpivot.get("skip", "(?!)"), header)]
    if not (periods := [period for period in periods if period not in left_out]):
        return sample
    row, column, cell = crossed(sample.rows, len(periods))

    def lengthened(columns: dict[str, pa.Array], names: pa.Array) -> dict[str, pa.Array]:
        kept = {header: columns[header].take(row) for header in headers if header not in (*periods, *left_out)}
        values = pa.concat_arrays([columns[period] for period in periods])
        return kept | {unpivot["names"]: names.take(column), unpivot["values"]: values.take(cell)}

    return replace(
        sample,
        texts=lengthened(sample.texts, pa.array([re.sub("[ T]00:00:00$", "", period) for period in periods])),
        native=lengthened(sample.native, pa.repeat(False, len(periods))),
        read=sample.read | {"unpivot": unpivot},
    )
