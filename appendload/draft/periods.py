"""Drafts `read.unpivot` for a table that has a column for each period."""

import re
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import plain_name
from appendload.draft.sample import Sample
from appendload.formats.rows.doubts import TOTAL_OF

_YEAR = r"(?:19|20)\d\d"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_PERIODS = {
    "day": rf"{_YEAR}([-/.]?)\d\d\1\d\d(?:[ T]00:00:00)?|\d\d?[-/. ](?:\d\d?|{_MONTH})[-/. ](?:{_YEAR}|\d\d)",
    "period": rf"{_YEAR}[-/ ]?(?:[MQWH]?\d\d?|{_MONTH})|(?:{_MONTH}|[QH]\d)[-/ ]?(?:{_YEAR}|\d\d)|{_MONTH}|Q[1-4]",
    "year": _YEAR,
}


def _found(headers: list[str]) -> tuple[dict[str, Any], list[str]] | None:
    """One year or month among other columns says too little."""
    taken = set(map(plain_name, headers))
    for name, pattern in _PERIODS.items():
        periods = [header for header in headers if re.fullmatch(pattern, header, re.IGNORECASE)]
        if len(periods) > (name != "day") and len(periods) < len(headers):
            unpivot = {"names": name + "_" * (name in taken), "values": "value_" if "value" in taken else "value"}
            if totals := [header for header in headers[headers.index(periods[0]) :] if TOTAL_OF.fullmatch(header)]:
                unpivot["skip"] = "|".join(map(re.escape, totals))
            return unpivot, periods
    return None


def with_periods_as_rows(sample: Sample, given: dict[str, Any] | None) -> Sample:
    """`given` is the user's own `unpivot`. If no header is a period, that takes all columns but the first."""
    headers = list(sample.texts)
    if not (found := _found(headers) if sample.read.get("header", True) else None) and not given:
        return sample
    unpivot, periods = found or ({}, headers[1:])
    unpivot = {name: value for name, value in (given or unpivot).items() if value}
    left_out = [header for header in headers if re.fullmatch(unpivot.get("skip", "(?!)"), header)]
    if not (periods := [period for period in periods if period not in left_out]):
        return sample
    places = pa.arange(0, sample.rows * len(periods))
    row = pc.divide(places, len(periods))
    column = pc.subtract(places, pc.multiply(row, len(periods)))
    cell = pc.add(pc.multiply(column, sample.rows), row)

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
