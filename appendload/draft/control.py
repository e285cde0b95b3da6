"""Finds the count and the sums in a trailer that agree with the rows above it."""

import re
from collections import Counter
from decimal import Decimal, InvalidOperation
from typing import Any

import pyarrow.compute as pc

from appendload.draft.columns import SampledColumn
from appendload.draft.sample import Sample
from appendload.formats.rows.left_out import any_figures, literal

_FIGURE = re.compile(r"-?[0-9]+(?:[.,][0-9]+)*")
_COUNT_WORD = re.compile("row|record|count|line", re.I)
_CAPTURE = "(-?[0-9][0-9.,]*)"


def _values(figure: str) -> set[Decimal]:
    """What the figure means under each decimal mark."""
    found = set()
    for text in (figure.replace(",", ""), figure.replace(".", "").replace(",", ".")):
        try:
            found.add(Decimal(text))
        except InvalidOperation:
            continue
    return found


def _figures(sample: Sample) -> dict[str, set[Decimal]]:
    """The first figure of each field of the trailer, by a regex that captures it."""
    found: dict[str, set[Decimal]] = {}
    gap = literal(sample.delimiter)
    capture = _CAPTURE.replace(",", "") if sample.delimiter == "," else _CAPTURE
    for line in sample.trailer:
        fields = line.split(sample.delimiter)[:100]
        if not re.search(r"[^\W\d]", fields[0]):
            continue  # Without a label, the regex would match records too.
        for place, text in enumerate(fields):
            figure = _FIGURE.search(text)
            if not figure or (text.count('"') % 2):
                continue
            skipped = f"(?:.*?{gap}){{{place - 1}}}" if place > 1 else ""
            before = (f"{any_figures(fields[0])}{gap}{skipped}" if place else "") + literal(
                text[: figure.start()].rstrip()
            )
            pad = " *" if text[: figure.start()].endswith(" ") else ""
            after = "" if place else any_figures(text[figure.end() :][:20])
            found.setdefault(f"^{before}{pad}{capture}{after}", _values(figure[0]))
    return found


def find_control(samples: list[Sample], columns: list[SampledColumn]) -> dict[str, Any]:
    """The `control` table that the samples agree with. Of three or more, a third may differ, as a cut file does."""
    figures = {sample: _figures(sample) for sample in samples if not sample.truncated}
    needed = max(len(figures) - len(figures) // 3, 1)

    def agreeing(totals: dict[Sample, Any]) -> list[str]:
        counts = Counter(
            regex for sample, own in figures.items() for regex, values in own.items() if totals.get(sample) in values
        )
        return [regex for regex, count in counts.items() if count >= needed]

    if not any(figures.values()):
        return {}
    counts = agreeing({sample: sample.rows + sample.bad_rows for sample in samples})
    rows = next((regex for regex in counts if _COUNT_WORD.search(regex)), None)
    sums: dict[str, str] = {}
    for column in columns:
        if re.match("int|decimal", column.inferred.type) and not column.is_like_an_id:
            own = zip(column.headers, column.inferred.values, strict=True)
            totals = {column.samples[number]: pc.sum(values).as_py() for number, values in own}
            free = [regex for regex in agreeing(totals) if regex != rows and regex not in sums.values()]
            if free and any(totals.values()):
                sums[column.name] = free[-1]
    rows = rows or next((regex for regex in counts if regex not in sums.values()), None)
    return {name: value for name, value in {"rows": rows, "sums": sums}.items() if value}
