"""Sums up a load's keys in a few hundred bytes, so that holds can compare loads without reading them.

Each key's hash falls into one of 128 buckets, and the sketch has the least hash of each, rounded so coarsely that about
one stranger in 700 would match it. Two loads agree in a bucket as often as they share a key. See `docs/holds.md`.
"""

import math
from functools import cache
from pathlib import Path

from appendload import hashes
from appendload.config import Contract
from appendload.ledger.entries import Summary
from appendload.rule import names, scratch_cursor
from appendload.rule.engine import parquet_file

FEWEST_ROWS = 6
_BUCKETS = 128
_STEPS_PER_DOUBLING = 256
_DEEPEST = 38 * _STEPS_PER_DOUBLING  # So that a bucket and its value are one number, with the value below 10,000.


def summary_of(data: Path, rows: int, contract: Contract) -> Summary:
    """`data` is the load's Parquet file, which has `rows` rows. Without a key, whole rows stand for keys."""
    if rows < FEWEST_ROWS:
        return Summary(sketch_rows=rows)
    read = [name for name, column in contract.columns.items() if not column.expr]  # An expr may use the file's name.
    columns = sorted({*contract.key, *contract.order_by} or read or contract.columns)
    counted = "hashed" if contract.key else "distinct hashed"
    query = f"""
        select hashed % {_BUCKETS}, min(hashed), sum(hashed)::varchar, count({counted})
        from (select hash(hash({names(columns)})) as hashed from {parquet_file(data)})
        group by 1"""
    with scratch_cursor() as db:
        buckets = sorted(db.execute(query).fetchall())
    # Rows that repeat within a file are of a kind that repeats by itself, and say nothing about a resend.
    if sum(count for *_, count in buckets) < 0.9 * rows:
        return Summary(sketch_rows=rows)
    return Summary(
        sketch_rows=rows,
        sketch=[bucket * 10_000 + _rounded(least) for bucket, least, *_ in buckets],
        # Sketches compare only if they are of the same columns, and DuckDB has hashed them in the same way.
        sketch_of=hashes.of_value([_sample_hash(), [(name, contract.columns[name].sql_type) for name in columns]], 6),
        keys_hash=hashes.of_value(sum(int(total) for _, _, total, _ in buckets), 6),
    )


@cache
def _sample_hash() -> object:
    with scratch_cursor() as db:
        return db.execute("select hash(1, 'a', date '2000-01-01', 1.5::double, 1.5::decimal(20, 1))").fetchone()


def _rounded(hashed: int) -> int:
    """It keeps the order of hashes, so that the sketches of a batch's parts can be merged."""
    return max(math.floor(_STEPS_PER_DOUBLING * math.log2((hashed + 1) / 2**64)) + _DEEPEST, 0)
