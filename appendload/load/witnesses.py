"""Spares pandera values that it need not see. A column's checks look at one value at a time, so they hold for
the column if they hold for its distinct values, and bounds hold if they hold for its least and greatest.
"""

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Contract
from appendload.load.read.cells import whole

_MOST = 20_000


class Witnesses:
    """Shared between threads. A lost update only means that a value is judged again."""

    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        self._passed: dict[str, pa.Array] = {}

    def new(self, name: str, column: pa.ChunkedArray) -> pa.Array | None:
        """The values that speak for the column and have not passed before. None if no few values do."""
        declared, values = self._contract.columns[name], whole(column)
        if values.null_count and not self._contract.nullable(name):
            return None
        if declared.isin is None and declared.pattern is None and declared.min is None and declared.max is None:
            return pa.nulls(0)
        if pa.types.is_dictionary(values.type):
            few = values.dictionary
        elif declared.isin is None and declared.pattern is None:
            few = pa.array(pc.min_max(values).values(), values.type).drop_null()
        elif len(values) <= _MOST:
            few = pc.unique(values).drop_null()
        else:
            return None
        return few.filter(pc.invert(pc.is_in(few, self._passed[name]))) if name in self._passed else few

    def passed(self, judged: dict[str, pa.Array]) -> None:
        for name, values in judged.items():
            self._passed[name] = pa.concat_arrays([values, self._passed.get(name, values[:0])])[:_MOST]
