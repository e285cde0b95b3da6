"""How far an extraction's loaded rows carry the mark."""

import statistics
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from appendload.load.faults import Notes
from appendload.text import counted

_FEW = 100  # More ids than this beyond a gap are no typo: the sequence has jumped.
_GAP = 1000


def highest(data: Path, column: str, low: int | None, ceiling: int | None, notes: Notes) -> int | None:
    """The greatest watermark that can be believed. Believing too little only makes the next run read more.

    A time must not be past `ceiling`, when the extraction began. An id must not lie far beyond all others.
    """
    top, nulls, beyond = set[int](), 0, 0
    with pq.ParquetFile(data) as file:
        for batch in file.iter_batches(1 << 18, columns=[column]):
            values = batch.column(0)
            nulls += values.null_count
            values = (
                (values.cast(pa.timestamp("us")) if values.type == pa.date32() else values).cast(pa.int64()).drop_null()
            )
            if ceiling is not None:
                beyond += len(values) - len(values := values.filter(pc.less_equal(values, ceiling)))
                top.update([pc.max(values).as_py()] if len(values) else [])
            elif len(values):
                top.update(values.take(pc.top_k_unstable(values, _FEW + 1)).to_pylist())
    ids = sorted(top | ({low} if ceiling is None and low is not None else set()))[-_FEW - 1 :]
    if ceiling is None and (gaps := [after - before for before, after in pairwise(ids)]):
        widest = max(_GAP, 100 * statistics.median_low(gaps) * (len(gaps) > 1))
        kept = next((place + 1 for place, gap in enumerate(gaps) if gap > widest), len(ids))
        ids, beyond = ids[:kept], len(ids) - kept
    if nulls:
        notes.warn(f"{column} is null in {counted(nulls, 'row')}. Every run has to read those again.")
    if beyond:
        where = "far beyond the others" if ceiling is None else "in the future"
        notes.warn(f"{column} is {where} in {counted(beyond, 'row')}. They loaded, but do not move the mark.")
    return ids[-1] if ids else None
