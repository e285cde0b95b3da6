"""Reads INT96, the form in which Spark, Hive and Impala write times to Parquet.

It holds nanoseconds over any span of years, and no Arrow type does. So it is read twice: as milliseconds, which never
wrap round, and as nanoseconds, whose last six digits are right even where they do.
"""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Column
from appendload.formats.cells import as_array
from appendload.formats.faults import Fault

_FIRST_MS, _LAST_MS = -62_135_596_800_000, 253_402_300_799_999  # The years 1 to 9999.


class Nanoseconds:
    """The second reading of one column, handed out in pieces as long as the first reading's batches."""

    def __init__(self, arrays: Iterator[pa.Array]) -> None:
        self._arrays, self._left = arrays, pa.array([], pa.int64())

    def take(self, count: int) -> pa.Array:
        while len(self._left) < count:
            more = next(self._arrays, None)
            if more is None:
                raise pa.ArrowInvalid("a column ends early")
            self._left = as_array(pa.chunked_array([self._left, more.view(pa.int64())]))
        taken, self._left = self._left[:count], self._left[count:]
        return taken


def exact_times(coarse: pa.Array, fine: pa.Array, name: str, column: Column) -> tuple[pa.Array, list[Fault]]:
    """Joins the two readings. The result is text where a time type would drop digits, so that those rows are refused.

    The times are in UTC. A column that has no zone gets them as they were written.
    """
    milliseconds = coarse.view(pa.int64())
    outside = pc.or_(pc.less(milliseconds, _FIRST_MS), pc.greater(milliseconds, _LAST_MS))
    places = pc.indices_nonzero(outside).to_pylist()
    faults = [Fault(place, name, None, "is outside the years 1 to 9999") for place in places]
    if faults:
        milliseconds = pc.if_else(outside, None, milliseconds)
    below_milli = pc.subtract(fine, pc.multiply(milliseconds, 1_000_000))  # Both wrap round by the same amount.
    micro = pc.divide(below_milli, 1000)
    nano = pc.subtract(below_milli, pc.multiply(micro, 1000))
    microseconds = pc.add(pc.multiply(milliseconds, 1000), micro)
    zoned = column.kind == "timestamptz"
    if column.kind != "string" and not column.nulls and (column.truncate or not pc.max(nano).as_py()):
        return microseconds.view(pa.timestamp("us", "UTC" if zoned else None)), faults
    start = microseconds.view(pa.timestamp("us")).cast(pa.string())
    end = pc.utf8_lpad(nano.cast(pa.string()), 3, "0")
    return pc.binary_join_element_wise(start, end, "Z" if zoned else "", ""), faults
