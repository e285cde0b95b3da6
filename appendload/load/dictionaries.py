"""Dictionary-encodes text that repeats, which speeds up the checks, the key check and the Parquet writer."""

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats.cells import as_array

_SAMPLE_ROWS = 5000


def constant(text: str, count: int) -> pa.Array:
    """A dictionary-encoded column that holds `text` in each of `count` rows."""
    return pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int32()), count), pa.array([text]), safe=False)


class DictionaryEncoder:
    """Chooses the columns to encode from a file's first batch, since all its batches must have one schema."""

    def __init__(self) -> None:
        self._chosen: list[str] | None = None

    def encode(self, table: pa.Table) -> pa.Table:
        if self._chosen is None:
            texts = [field.name for field in table.schema if field.type == pa.string() and len(table) >= _SAMPLE_ROWS]
            self._chosen = [name for name in texts if len(pc.unique(table[name][:_SAMPLE_ROWS])) < _SAMPLE_ROWS * 0.9]
        for name in self._chosen:
            table = table.set_column(table.column_names.index(name), name, as_array(table[name]).dictionary_encode())
        return table
