"""Finds the greatest watermark among an extraction's loaded rows."""

import statistics
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from appendload.formats.faults import Notes
from appendload.text import counted

_FEW = 100  # More ids than this beyond a gap are no typo: the sequence has jumped.
_GAP = 1000


def highest_watermark(data: Path, column: str, low: int | None, ceiling: int | None, notes: Notes) -> int | None:
    """The greatest watermark that can be believed. Believing too little only makes the next run read more.

    A time must not be past `ceiling`, when the extraction began. An id must not lie far beyond all others.
    """
    greatest, nulls, beyond = set[int](), 0, 0
    with pq.ParquetFile(data) as file:
        for batch in file.iter_batches(1 << 18, columns=[column]):
            nulls += batch.column(0).null_count
            values = _as_numbers(batch.column(0))
            if ceiling is not None:
                believable = values.filter(pc.less_equal(values, ceiling))
                beyond += len(values) - len(believable)
                values = believable
            if len(values):
                greatest.update(values.take(pc.top_k_unstable(values, _FEW + 1)).to_pylist())
    if ceiling is None and low is not None:
        greatest.add(low)
    ids = sorted(greatest)[-_FEW - 1 :]
    if ceiling is None:
        kept = _count_before_a_gap(ids)
        ids, beyond = ids[:kept], len(ids) - kept
    if nulls:
        notes.warn(f"{column} is null in {counted(nulls, 'row')}. Every run has to read those again.")
    if beyond:
        where = "far beyond the others" if ceiling is None else "in the future"
        notes.warn(f"{column} is {where} in {counted(beyond, 'row')}. They loaded, but do not move the watermark.")
    return ids[-1] if ids else None


def _as_numbers(values: pa.Array) -> pa.Array:
    """Ids, or microseconds since 1970, without the nulls."""
    if values.type == pa.date32():
        values = values.cast(pa.timestamp("us"))
    return values.cast(pa.int64()).drop_null()


def _count_before_a_gap(ids: list[int]) -> int:
    """How many of the sorted ids come before the first gap that is far wider than usual."""
    gaps = [after - before for before, after in pairwise(ids)]
    usual = statistics.median_low(gaps) if len(gaps) > 1 else 0
    return next((place + 1 for place, gap in enumerate(gaps) if gap > max(_GAP, 100 * usual)), len(ids))
