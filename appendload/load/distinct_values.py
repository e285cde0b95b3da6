"""Reduces a column to the few values that pandera needs to check.

A column's checks look at one value at a time, so it is enough to check its distinct values. For `min` and `max`, it is
enough to check its least and greatest.
"""

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Contract
from appendload.formats.cells import as_array

_MAX_VALUES = 20_000


class DistinctValues:
    """Remembers which values have passed. Shared between threads: a lost update only repeats a check."""

    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        self._passed: dict[str, pa.Array] = {}

    def unchecked(self, name: str, column: pa.ChunkedArray) -> pa.Array | None:
        """The values that still need checking, or None if the column must be checked row by row."""
        declared, values = self._contract.columns[name], as_array(column)
        if values.null_count and not self._contract.nullable(name):
            return None
        if declared.isin is None and declared.pattern is None and declared.min is None and declared.max is None:
            return pa.nulls(0)
        if pa.types.is_dictionary(values.type):
            distinct = values.dictionary
        elif declared.isin is None and declared.pattern is None:
            distinct = pa.array(pc.min_max(values).values(), values.type).drop_null()
        elif len(values) <= _MAX_VALUES:
            distinct = pc.unique(values).drop_null()
        else:
            return None
        if name not in self._passed:
            return distinct
        if declared.isin is None and declared.pattern is None:  # What lies between two good values is good.
            least, greatest = pc.min_max(self._passed[name]).values()
            return distinct.filter(pc.or_(pc.less(distinct, least), pc.greater(distinct, greatest)))
        return distinct.filter(pc.invert(pc.is_in(distinct, self._passed[name])))

    def record_passed(self, checked: dict[str, pa.Array]) -> None:
        for name, values in checked.items():
            self._passed[name] = pa.concat_arrays([values, self._passed.get(name, values[:0])])[:_MAX_VALUES]
